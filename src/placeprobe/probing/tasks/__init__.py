"""Tasks: what a probe is trained to predict, and how its predictions are scored."""
