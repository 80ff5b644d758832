"""What `jdococr figures` finds, and how fast."""
