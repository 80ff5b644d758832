"""Cutting blank paper out of a page: `ink` finds what must stay, and `cuts` chooses the rows and columns to keep."""
