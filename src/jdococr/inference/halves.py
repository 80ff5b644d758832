"""Cutting a page in two through blank paper, so that reading one part and then the other keeps the reading order."""

import numpy as np
from PIL import Image

Box = tuple[int, int, int, int]
_WORKING_PX = 1600
# What a strip one character wide holds, against the text on either side. Below the first it divides tiers or
# columns, though a title may cross it. Up to the second it may, and a wrong guess would shuffle the text.
_CLEAR, _DOUBTFUL = 0.2, 0.56
# Between lines, against a usual line.
_BETWEEN_LINES = 0.4
# Neither part may have less of the text. So a margin, or the space after a hanging number, divides nothing.
_LEAST_SHARE = 0.15


def halves(image: Image.Image) -> tuple[Box, Box] | None:
    """In reading order. None if there is no gap to cut through, or the order is in doubt."""
    scale = -(-max(image.size) // _WORKING_PX)
    grey = np.asarray(image.convert("L").reduce(scale))
    ink = grey < 0.7 * np.percentile(grey, 80)
    vertical = _is_vertical(ink)
    # From here on, lines run along the rows. Strokes are counted, not ink, so rules and dark borders weigh nothing.
    lying = ink.T if vertical else ink
    by_row, by_column = (np.diff(lying, axis=axis).sum(axis=axis) for axis in (1, 0))
    if not by_row.any():
        return None
    in_line = by_row > _BETWEEN_LINES * _usual(by_row)
    edges = np.flatnonzero(np.diff(in_line, prepend=False, append=False))
    thickness = int(np.median(edges[1::2] - edges[::2]))
    level, between_columns = _against_sides(by_column, thickness), None
    if len(edges) > 4 and level.min() < _DOUBTFUL:
        place = int(level.argmin())
        across = lying[edges[0] : edges[-1], max(0, place - thickness // 2) : place + thickness // 2 + 1].any(axis=1)
        ruled = across[~in_line[edges[0] : edges[-1]]].mean() > 0.6
        if not (between_columns := _middle_gap(by_column, level, level < _CLEAR) or (place if ruled else None)):
            return None
    if (cut := between_columns or _middle_gap(by_row, by_row, ~in_line & _is_central(by_row))) is None:
        return None
    cut, (width, height) = cut * scale, image.size
    if vertical == bool(between_columns):
        return (0, 0, width, cut), (0, cut, width, height)
    left, right = (0, 0, cut, height), (cut, 0, width, height)
    return (right, left) if vertical else (left, right)


def _against_sides(strokes: np.ndarray, width: int) -> np.ndarray:
    total, places = np.concatenate([[0], strokes.cumsum()]), np.arange(len(strokes))

    def mean(start: int, end: int) -> np.ndarray:
        first, last = ((places + offset).clip(0, len(strokes)) for offset in (start, end))
        return np.asarray((total[last] - total[first]) / np.maximum(1, last - first))

    sides = np.minimum(mean(-6 * width, 0), mean(0, 6 * width))
    return np.where(_is_central(strokes), mean(-(width // 2), width // 2 + 1) / np.maximum(sides, 1e-9), np.inf)


def _middle_gap(strokes: np.ndarray, level: np.ndarray, is_gap: np.ndarray) -> int | None:
    """The clearest place in the gap that best halves the text."""
    total, places = strokes.cumsum(), []
    edges = np.flatnonzero(np.diff(is_gap, prepend=False, append=False))
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        clearest = start + np.flatnonzero(level[start:end] == level[start:end].min())
        places.append(int(clearest[len(clearest) // 2]))
    return min(places, key=lambda place: abs(2 * total[place] - total[-1]), default=None)


def _is_central(strokes: np.ndarray) -> np.ndarray:
    before = strokes.cumsum() / max(1, strokes.sum())
    return np.asarray((before > _LEAST_SHARE) & (before < 1 - _LEAST_SHARE))


def _usual(strokes: np.ndarray) -> float:
    return float(np.percentile(strokes[strokes > 0], 70))


def _is_vertical(ink: np.ndarray) -> bool:
    """Within a patch of text, more of the paper is clear between the lines than across them. A tie is vertical."""
    side = max(32, max(ink.shape) // 10)
    rows, columns = ink.shape[0] // side, ink.shape[1] // side
    if not rows or not columns:
        return ink.shape[0] >= ink.shape[1]
    patches = ink[: rows * side, : columns * side].reshape(rows, side, columns, side).swapaxes(1, 2)
    patches = patches[patches.mean(axis=(2, 3)) > 0.02]
    clear_columns, clear_rows = ((~patches.any(axis=axis)).sum() for axis in (1, 2))
    return bool(1.15 * clear_columns >= clear_rows)
