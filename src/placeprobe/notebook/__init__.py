"""The library for notebooks: the workflow's own code, without its files."""
