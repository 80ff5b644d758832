"""Speed, against the paper's method and other trainers. `python -m benchmarks --help` is the way in."""
