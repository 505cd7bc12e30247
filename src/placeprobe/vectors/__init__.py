"""Turn place names into vectors, with a transformer, a file of vectors or a baseline."""
