"""The strict protocol, and the page that shows it."""
