"""The neural reward model: a network, a way to train it, and a measure of its uncertainty."""
