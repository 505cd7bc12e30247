"""The studies, each in its own package. No study imports another."""
