"""Probing vectors: tasks, train/test splits, probes, control tasks and metrics."""
