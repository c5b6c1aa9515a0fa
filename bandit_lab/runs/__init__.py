"""From an experiment to its records: planning runs, playing them and keeping them."""
