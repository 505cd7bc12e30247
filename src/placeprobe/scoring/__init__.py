"""From per-place scores to summaries, paired differences, groups, ranks and verdicts."""
