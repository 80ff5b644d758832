"""Reading a benchmark with a model and scoring the result. `run.evaluate` is the way in."""
