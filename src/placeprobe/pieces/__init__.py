"""A piece is the stored result of one job. Its recipe holds its settings, and gives its path."""
