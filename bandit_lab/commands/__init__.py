"""What the two commands do with their flags."""
