"""A piece is the result of one job. Its recipe says how it is made, and gives its path."""
