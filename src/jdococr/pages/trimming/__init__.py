"""Cutting blank paper out of a page: `ink` finds what must stay, `gaps` what may go, and `cuts` makes the picture."""
