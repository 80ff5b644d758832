"""Where texts come from, and how each becomes the passages that fill pages."""
