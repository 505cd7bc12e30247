"""Tasks, splits, probes, controls and metrics."""
