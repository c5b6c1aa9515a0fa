"""Experiments: run records, sweeps, reports and the two commands."""
