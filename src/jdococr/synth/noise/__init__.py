"""Stage 3, which makes a clean page look scanned or worn, and moves its boxes with it."""
