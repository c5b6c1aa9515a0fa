"""Reward models. Each gives a value and a confidence width for every arm."""
