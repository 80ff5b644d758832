"""`preset=real`: pages on real paper sizes, laid out as books, notices, reports, magazines and newspapers are."""
