"""Models: which one is meant, how it sees a page, and how pages share a pass through it."""
