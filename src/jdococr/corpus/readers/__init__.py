"""Each kind of input as sheets."""
