"""The public data sets: where each is downloaded, and how its files are read."""
