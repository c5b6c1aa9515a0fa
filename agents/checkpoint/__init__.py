"""Saved agents: the file format, and migrations from the formats of earlier releases."""
