"""What a probe is asked to predict."""
