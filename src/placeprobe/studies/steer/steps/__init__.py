"""The code that makes the steering study's pieces."""
