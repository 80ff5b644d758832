"""`jdococr train_reader`: trains the built-in reader on lines and pages that it generates, and on page sets."""
