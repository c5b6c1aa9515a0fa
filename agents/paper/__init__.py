"""The networks and the training of the paper: its experiments, and its Algorithm 1."""
