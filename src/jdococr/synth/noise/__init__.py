"""Stage 3: making a clean page look scanned or worn, with its boxes following."""
