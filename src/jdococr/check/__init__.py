"""Looking for what would spoil a long job, in a page set or on the machine."""
