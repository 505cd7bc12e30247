"""Whether a model uses the map that a probe finds in it."""
