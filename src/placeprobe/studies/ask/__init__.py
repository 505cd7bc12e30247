"""The asking study, in which a model completes statements about each place."""
