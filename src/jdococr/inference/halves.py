"""Cutting a page in two through blank paper, so that reading one part and then the other keeps the reading order."""

import numpy as np
from PIL import Image

from jdococr.pages.trimming.masks import find_runs

Box = tuple[int, int, int, int]
_WORKING_PX = 1600
# These compare the strokes in a strip one character wide with the text on either side. Below `_CLEAR` the strip
# divides tiers or columns, though a title may cross it. Below `_DOUBTFUL` it might, and a wrong cut would shuffle text.
_CLEAR, _DOUBTFUL = 0.2, 0.56
# A row of pixels with less than this share of a usual row's strokes lies between two lines.
_BETWEEN_LINES = 0.4
# Each part needs this share of the text, so that a margin or the space after an item's number is never the cut.
_MIN_SHARE = 0.15


def halves(image: Image.Image) -> tuple[Box, Box] | None:
    """Return the two parts in reading order, or None if there is no gap or the order is in doubt."""
    scale = -(-max(image.size) // _WORKING_PX)
    grey = np.asarray(image.convert("L").reduce(scale))
    ink = grey < 0.7 * np.percentile(grey, 80)
    vertical = _is_vertical(ink)
    # From here on, lines run along the rows. Strokes are counted, not ink, so rules and borders hardly count.
    horizontal = ink.T if vertical else ink
    by_row, by_column = (np.diff(horizontal, axis=axis).sum(axis=axis) for axis in (1, 0))
    if not by_row.any():
        return None
    in_line = by_row > _BETWEEN_LINES * np.percentile(by_row[by_row > 0], 70)
    starts, ends = find_runs(in_line)
    thickness = int(np.median(ends - starts))
    level, between_columns = _against_sides(by_column, thickness), None
    if len(starts) > 2 and level.min() < _DOUBTFUL:
        middle = int(level.argmin())
        strip = horizontal[:, max(0, middle - thickness // 2) : middle + thickness // 2 + 1].any(axis=1)
        ruled = strip[starts[0] : ends[-1]][~in_line[starts[0] : ends[-1]]].mean() > 0.6
        if not (between_columns := _middle_gap(by_column, level, level < _CLEAR) or (middle if ruled else None)):
            return None
    if (cut := between_columns or _middle_gap(by_row, by_row, ~in_line & _is_central(by_row))) is None:
        return None
    cut, (width, height) = cut * scale, image.size
    if vertical == bool(between_columns):
        return (0, 0, width, cut), (0, cut, width, height)
    left, right = (0, 0, cut, height), (cut, 0, width, height)
    return (right, left) if vertical else (left, right)


def _against_sides(strokes: np.ndarray, width: int) -> np.ndarray:
    total, positions = np.concatenate([[0], strokes.cumsum()]), np.arange(len(strokes))

    def mean(start: int, end: int) -> np.ndarray:
        first, last = ((positions + offset).clip(0, len(strokes)) for offset in (start, end))
        return np.asarray((total[last] - total[first]) / np.maximum(1, last - first))

    sides = np.minimum(mean(-6 * width, 0), mean(0, 6 * width))
    return np.where(_is_central(strokes), mean(-(width // 2), width // 2 + 1) / np.maximum(sides, 1e-9), np.inf)


def _middle_gap(strokes: np.ndarray, level: np.ndarray, is_gap: np.ndarray) -> int | None:
    """Find the gap that divides the text most evenly, and return its clearest position."""
    total, positions = strokes.cumsum(), []
    for start, end in zip(*find_runs(is_gap), strict=True):
        clearest = start + np.flatnonzero(level[start:end] == level[start:end].min())
        positions.append(int(clearest[len(clearest) // 2]))
    return min(positions, key=lambda position: abs(2 * total[position] - total[-1]), default=None)


def _is_central(strokes: np.ndarray) -> np.ndarray:
    before = strokes.cumsum() / max(1, strokes.sum())
    return np.asarray((before > _MIN_SHARE) & (before < 1 - _MIN_SHARE))


def _is_vertical(ink: np.ndarray) -> bool:
    """In a patch of text, more paper is clear along the lines than across them. A tie counts as vertical."""
    side = max(32, max(ink.shape) // 10)
    rows, columns = ink.shape[0] // side, ink.shape[1] // side
    if not rows or not columns:
        return ink.shape[0] >= ink.shape[1]
    patches = ink[: rows * side, : columns * side].reshape(rows, side, columns, side).swapaxes(1, 2)
    patches = patches[patches.mean(axis=(2, 3)) > 0.02]
    clear_columns, clear_rows = ((~patches.any(axis=axis)).sum() for axis in (1, 2))
    return bool(1.15 * clear_columns >= clear_rows)
