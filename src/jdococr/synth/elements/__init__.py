"""Stage 1: what stands on a page, before it has a look."""
