"""Reading pages: speed against the paper's method, and what the loop guard does."""
