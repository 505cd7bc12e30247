"""Download, load and run language models."""
