"""Getting, loading and running language models."""
