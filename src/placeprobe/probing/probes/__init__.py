"""Probes: the small models that are trained to predict a task's targets from the vectors."""
