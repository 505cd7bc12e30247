"""What the studies that probe have in common."""
