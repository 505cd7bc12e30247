"""One folder for each study. Studies use the stages, never the reverse."""
