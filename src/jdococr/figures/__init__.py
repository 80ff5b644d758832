"""Finding, classifying, grouping and captioning the figures of scanned books."""
