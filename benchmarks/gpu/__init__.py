"""Training on GPUs: estimated without one, measured on one, and packed for a machine that has no network."""
