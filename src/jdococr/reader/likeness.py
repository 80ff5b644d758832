"""A page is set from one font, so characters that look alike on it are probably the same, and can vote for each other.

Where a worn or unusual shape is settled by its context in one place, that also settles it in the others.
"""

import numpy as np

# A character has a full vote for one whose embedding has this cosine with its own. The vote falls off at this rate.
_SAME, _FALL_OFF, _UNRELATED = 0.85, 0.08, 0.45
_WEIGHT, _MIN_VOTE = 1.2, 0.1
_ROWS_AT_ONCE = 512


def with_votes(
    candidates: np.ndarray, scores: np.ndarray, embeddings: np.ndarray, labels: np.ndarray, confidences: np.ndarray
) -> np.ndarray:
    """Return the scores after every character has voted, with its confidence, for the label that it was given."""
    votes = np.zeros(scores.shape)
    for start in range(0, len(scores), _ROWS_AT_ONCE):
        cosines = embeddings[start : start + _ROWS_AT_ONCE] @ embeddings.T
        rows, voters = np.nonzero(cosines > _UNRELATED)
        weights = np.exp((cosines[rows, voters] - _SAME) / _FALL_OFF).clip(max=1) * confidences[voters] ** 2
        pairs, columns = np.nonzero(candidates[rows + start] == labels[voters, None])
        np.add.at(votes, (rows[pairs] + start, columns), (weights * (rows + start != voters))[pairs])
    voted = scores + _WEIGHT * np.log1p(votes / _MIN_VOTE)
    # The candidates keep the probability that they had together, so the votes remove no doubt about an unknown shape.
    return np.asarray(voted + np.log(np.exp(scores).sum(1) / np.exp(voted).sum(1))[:, None])
