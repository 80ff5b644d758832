"""Full fine-tuning. `run.train` is the way in."""
