"""From a config to the pieces to compute and their paths."""
