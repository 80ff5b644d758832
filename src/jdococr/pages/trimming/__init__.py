"""Trimming blank paper from a page: `ink` finds what must stay, `gaps` what may go, and `cuts` removes it."""
