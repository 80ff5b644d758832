"""Scans of old and new books, with every figure marked. Their text is texture, and has no label."""
