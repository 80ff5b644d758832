"""Optional fast paths, each checked against the plain path before training starts."""
