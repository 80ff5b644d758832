"""Scoring predictions against references, without torch. `run.score` is the way in."""
