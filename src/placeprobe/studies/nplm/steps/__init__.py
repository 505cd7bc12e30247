"""The code that makes the toy study's pieces."""
