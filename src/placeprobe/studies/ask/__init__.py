"""What a model says of each place."""
