"""Finding ruby, which is small type along a line that gives the reading or the sense of its words."""

import re
from collections.abc import Sequence

import numpy as np

from jdococr.layout.page import RUBY, Line, median_size

# Ruby has at most this share of its line's font size.
MAX_SIZE = 0.68
_KANA = re.compile(r"[\u3041-\u30ff\s]+")
_DOTS = re.compile(r"[・、•●○◦﹅﹆丶▲△◎◉\s]+")
_NOT_RUBY = re.compile(r"[。:：]|\d\d")


def mark_ruby(lines: Sequence[Line]) -> None:
    """Mark the small lines that lie along larger ones. The less a line looks like a reading, the closer it must fit."""
    if not lines:
        return
    sizes = np.array([line.size for line in lines])
    if not (is_small := sizes <= MAX_SIZE * sizes.max()).any():
        return
    body_size = median_size(line for line in lines if not _KANA.fullmatch(line.text))
    x0, y0, x1, y1 = np.array([line.box.turned(line.vertical) for line in lines]).T
    is_vertical = np.array([line.vertical for line in lines])
    for line in (lines[index] for index in np.flatnonzero(is_small).tolist()):
        is_reading = bool(_KANA.fullmatch(line.text) or _DOTS.fullmatch(line.text))
        if not is_reading and (line.size > MAX_SIZE * body_size or _NOT_RUBY.search(line.text)):
            continue
        left, top, right, bottom = np.where(is_vertical[:, None], line.box.turned(True), line.box).T
        along = np.minimum(right, x1) - np.maximum(left, x0)
        gap, middle = np.maximum(top, y0) - np.minimum(bottom, y1), (top + bottom) / 2
        is_base = (line.size <= MAX_SIZE * sizes) & (bottom - top < 1.6 * line.size)
        is_above = middle < y0 + 0.1 * sizes
        if is_reading:
            # A reading may also stand on the other side, but there it could be the small print of the next line.
            is_below = (middle > y1 - 0.1 * sizes) & (gap < 0.15 * sizes) & (along > 0)
            # In classical Chinese, the kana after a line's last character start where that character ends.
            is_along = (along > -0.1 * line.size) | (is_vertical & (abs(left - x1) < line.size))
            is_base &= is_along & (is_above & (gap < 0.4 * sizes) | is_below)
        else:
            is_base &= is_above & (gap < 0.25 * sizes) & (along > 0.4 * (right - left))
        if is_base.any():
            line.role = RUBY
