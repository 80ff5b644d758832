"""The direction and size of a page's main text, from its ink."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from jdococr.pages.trimming.ink import CELL_PX
from jdococr.pages.trimming.masks import in_strips, runs

# Over so many cells, a skewed line still stands apart from the next.
_STRIP = 40
# A gap or a band counts by its width in cells, up to this. So neither a gutter nor a picture outweighs the text.
_MAX_WEIGHT = 12
# Fewer votes than this may come from the characters of a single line.
_SURE_VOTES = 150
# When the direction is in doubt, the larger of the two sizes is taken, within these limits.
_DOUBTFUL_EM_PX = 16, 48


@dataclass(frozen=True)
class Typesetting:
    """A page with too little text to tell is neither vertical nor horizontal."""

    is_vertical: bool
    is_horizontal: bool
    # The thickness of a line.
    em_px: int

    @classmethod
    def of(cls, marks: np.ndarray) -> Self:
        upright, level = _upright_lines(marks), _upright_lines(marks.T)
        votes, em_px = max(upright, level)
        if votes < _SURE_VOTES:
            return cls(False, False, int(np.clip(max(upright[1], level[1]), *_DOUBTFUL_EM_PX)))
        return cls(upright >= level, upright < level, em_px)


def _upright_lines(marks: np.ndarray) -> tuple[int, int]:
    """The votes for upright lines of text, and their thickness in pixels.

    Two neighbouring bands of ink vote if they are about equally thick, and the gap is not much wider than they are.
    """
    starts, ends = runs(np.pad(in_strips(marks, _STRIP), ((0, 0), (0, 1))).ravel())
    widths, gaps = ends - starts, starts[1:] - ends[:-1]
    thinner, thicker = np.minimum(widths[1:], widths[:-1]), np.maximum(widths[1:], widths[:-1])
    votes = np.minimum(gaps, _MAX_WEIGHT) * ((thinner > 2) & (thicker < 1.6 * thinner) & (gaps < 1.5 * thicker))
    is_sure = votes.sum() >= _SURE_VOTES
    tally = np.bincount(thicker, votes) if is_sure else np.bincount(widths, np.minimum(widths, _MAX_WEIGHT) ** 2)
    return int(votes.sum()), CELL_PX * int(np.searchsorted(tally.cumsum(), tally.sum() / 2))
