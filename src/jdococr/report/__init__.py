"""Leaderboards from scored runs. `run.report` is the way in."""
