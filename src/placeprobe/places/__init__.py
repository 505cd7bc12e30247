"""Tables of places: reading them, the built-in gazetteer, and distances on the sphere."""
