"""The steps of asking."""
