"""The steps of steering."""
