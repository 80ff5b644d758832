"""A page, and the ways users keep pages on disk and on the hub."""
