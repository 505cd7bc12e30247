"""The steering study, which tests whether a model uses the map that a probe finds in it."""
