"""A recipe from end to end: pages, training, scores and the leaderboard."""
