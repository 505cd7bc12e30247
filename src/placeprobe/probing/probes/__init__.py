"""The models that are fitted to the vectors."""
