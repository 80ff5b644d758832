"""A copy of the National Diet Library's pdmocrdataset, parts 1 and 2, read as a page set."""
