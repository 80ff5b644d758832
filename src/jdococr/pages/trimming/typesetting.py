"""Estimating the direction and size of a page's main text from its ink."""

import numpy as np

from jdococr.pages.trimming.ink import CELL_PX
from jdococr.pages.trimming.masks import any_per_strip, find_runs

VERTICAL, HORIZONTAL = "vertical", "horizontal"
# Within a strip of this many cells, a skewed line does not yet overlap the next.
_STRIP = 40
# A gap or a band is weighted by its width in cells, up to this, so that no gutter or picture outweighs the text.
_MAX_WEIGHT = 12
# Fewer votes than this may come from the characters of a single line.
_MIN_VOTES = 150
# If the direction is not clear, the larger of the two sizes is used, within these limits.
_FALLBACK_EM_PX = 16, 48


def estimate_typesetting(marks: np.ndarray) -> tuple[str | None, int]:
    """Return the text's direction, or None if there is too little to tell, and the thickness of a line in pixels."""
    vertical, horizontal = _vertical_votes(marks), _vertical_votes(marks.T)
    votes, em_px = max(vertical, horizontal)
    if votes < _MIN_VOTES:
        return None, int(np.clip(max(vertical[1], horizontal[1]), *_FALLBACK_EM_PX))
    return VERTICAL if vertical >= horizontal else HORIZONTAL, em_px


def _vertical_votes(marks: np.ndarray) -> tuple[int, int]:
    """Return the votes for vertical text, and the thickness of its lines in pixels.

    Two neighbouring bands of ink vote if they are about equally thick, and the gap is not much wider than they are.
    """
    starts, ends = find_runs(np.pad(any_per_strip(marks, _STRIP), ((0, 0), (0, 1))).ravel())
    widths, gaps = ends - starts, starts[1:] - ends[:-1]
    thinner, thicker = np.minimum(widths[1:], widths[:-1]), np.maximum(widths[1:], widths[:-1])
    votes = np.minimum(gaps, _MAX_WEIGHT) * ((thinner > 2) & (thicker < 1.6 * thinner) & (gaps < 1.5 * thicker))
    is_sure = votes.sum() >= _MIN_VOTES
    histogram = np.bincount(thicker, votes) if is_sure else np.bincount(widths, np.minimum(widths, _MAX_WEIGHT) ** 2)
    return int(votes.sum()), CELL_PX * int(np.searchsorted(histogram.cumsum(), histogram.sum() / 2))
