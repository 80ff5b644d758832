"""A page is set from one font, so characters that look alike on it are probably the same, and can vote for each other.

Where a worn or unusual shape is settled by its context in one place, that also settles it in the others.
"""

import numpy as np

# A character has a full vote for one whose embedding has this cosine with its own. The vote falls off at this rate.
_SAME, _FALL_OFF, _UNRELATED = 0.85, 0.08, 0.45
_WEIGHT, _MIN_VOTE = 1.2, 0.1
_ROWS_AT_ONCE = 512
# The characters of each group may have one shape in a font. A vote counts for the whole group, and context decides.
_ACROSS_SCRIPTS = "カ力ヵ ロ口□ エ工ェ ニ二 タ夕 ト卜 ハ八 ー一― ヘへ ベべ ペぺ オ才ォ"
_LOOK_ALIKES = (
    f"{_ACROSS_SCRIPTS} チ千 ミ三 リり 日曰 〇O0o lI1 つっ やゃ ゆゅ よょ ツッ ヤャ ユュ ヨョ アァ イィ ウゥ ケヶ"
)
# Within a group of the first kind, only this share of the recogniser's preference is kept.
_TRUST_ACROSS_SCRIPTS = 0.45


class Likeness:
    def __init__(self, classes: list[str]) -> None:
        first = {name: classes.index(group[0]) for group in _LOOK_ALIKES.split() for name in group}
        self._shapes = np.array([first.get(name, number) for number, name in enumerate(classes)])
        self._is_ambiguous = np.array([len(name) == 1 and name in _ACROSS_SCRIPTS for name in classes])

    def levelled(self, candidates: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Return the scores, with less of a lead for a kanji over the kana that has its shape, or the reverse."""
        is_twin = self._is_ambiguous[candidates] & (self._shapes[candidates] == self._shapes[candidates[:, :1]])
        return _rescaled(scores + is_twin * (1 - _TRUST_ACROSS_SCRIPTS) * (scores[:, :1] - scores), scores)

    def with_votes(
        self,
        candidates: np.ndarray,
        scores: np.ndarray,
        embeddings: np.ndarray,
        labels: np.ndarray,
        confidences: np.ndarray,
    ) -> np.ndarray:
        """Return the scores after every character has voted, with its confidence, for the label that it was given."""
        votes, options, shapes = np.zeros(scores.shape), self._shapes[candidates], self._shapes[labels]
        for start in range(0, len(scores), _ROWS_AT_ONCE):
            cosines = embeddings[start : start + _ROWS_AT_ONCE] @ embeddings.T
            rows, voters = np.nonzero(cosines > _UNRELATED)
            weights = np.exp((cosines[rows, voters] - _SAME) / _FALL_OFF).clip(max=1) * confidences[voters] ** 2
            pairs, columns = np.nonzero(options[rows + start] == shapes[voters, None])
            np.add.at(votes, (rows[pairs] + start, columns), (weights * (rows + start != voters))[pairs])
        return _rescaled(scores + _WEIGHT * np.log1p(votes / _MIN_VOTE), scores)


def _rescaled(changed: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Give the candidates the probability that they had together, so that no doubt about an unknown shape is lost."""
    return np.asarray(changed + np.log(np.exp(scores).sum(1) / np.exp(changed).sum(1))[:, None])
