"""A language model that mends what the rules leave, and can only take away."""
