"""The click model: look-alikes share evidence, and each item keeps a record of its own."""
