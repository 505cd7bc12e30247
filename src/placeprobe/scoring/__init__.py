"""Turning per-place scores into summaries, paired differences, groups, ranks and verdicts."""
