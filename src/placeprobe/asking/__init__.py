"""Asking a model about places: the questions, their right answers, and the model's choice."""
