"""Experiments. `train` and `evaluate` hold the flags of the two commands."""
