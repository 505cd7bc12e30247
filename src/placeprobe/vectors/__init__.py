"""From names to vectors."""
