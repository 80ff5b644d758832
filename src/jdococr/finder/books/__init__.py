"""Synthetic scans of old and new books, with a box for every figure. Their text is only texture, and has no label."""
