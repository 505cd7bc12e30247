"""The code that makes the atlas study's pieces."""
