"""Finding the pixel columns that may be cut, or the rows if the page is transposed. An em is a line's thickness."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from jdococr.pages.trimming.ink import CELL_PX, Ink
from jdococr.pages.trimming.masks import any_per_strip, find_runs, runs_to_mask

# A cut that follows a skewed line shifts sideways between strips of this many cells, up to this slope.
STRIP = 16
_MAX_SLOPE = 0.045
# A cut stays straight unless a skewed one frees more than this many cells.
_MIN_SKEW_GAIN = 4

# This many ems stay beside ink, so that each character keeps its whole em box. The cases are a long line, a short or
# thick line, an edge where many lines start or end together, and an end that may be a bracket or a full stop.
_PAD_LINE, _PAD_ODD_LINE, _PAD_ALIGNED_END, _PAD_PUNCTUATION = 0.1, 0.3, 0.3, 0.7
_SHORT_LINE, _THICK_LINE = 8, 1.35
# A speck may be a middle dot, so it gets padding too.
_PAD_SPECK = 0.45
# A straight line outside all text, and within this share of the image's border, is the scanner's or the paper's edge.
_BORDER_SHARE = 0.1

# Gaps of up to `_LINE_GAP` ems shrink to `_MIN_GAP`. They keep this share of any more width, and less past `_WIDE_GAP`.
_LINE_GAP, _MIN_GAP, _KEPT_SHARE, _WIDE_GAP = 0.8, 0.22, 0.6, 1.5


@dataclass(frozen=True)
class Gaps:
    length: int
    # This many pixels may be cut from the start and from the end.
    margins: tuple[int, int]
    # These columns between the margins may be cut. The safest come first.
    removable: np.ndarray
    # In each strip, the removable columns are shifted sideways by this many pixels.
    offsets: np.ndarray

    @classmethod
    def find(cls, ink: Ink, length: int, em_px: int, between_lines: bool) -> Self:
        """Find the gaps. `between_lines` is true if the text lines run the same way as the cuts."""
        strips = _Strips(ink, length, em_px, between_lines)
        straight = np.zeros(len(strips.marks), int)
        if not strips.marks.any():  # If such a page has any ink, it is too faint to cut around.
            return cls(length, (0, 0), np.zeros(0, int), straight)
        needed = strips.needed(straight)
        start, end = np.flatnonzero(needed)[[0, -1]] + (0, 1)
        offsets = strips.skew_offsets() if between_lines else straight
        if shift := CELL_PX * np.abs(offsets).max():
            needed = strips.needed(offsets)
        needed[: start + shift] = needed[max(0, end - shift) :] = True
        removable = _removable_columns(runs_to_mask(*strips.bands(strips.marks, offsets), length), needed, em_px)
        return cls(length, (int(start), int(length - end)), removable, CELL_PX * offsets)

    @property
    def min_length(self) -> int:
        return self.length - sum(self.margins) - len(self.removable)

    def keep(self, length: int, offset: int) -> np.ndarray:
        """Return a mask of the columns of a strip that stay, within `length`. Every gap is cut by the same share."""
        totals = np.cumsum([0, *self.margins, len(self.removable)])
        first, last, between = np.diff(totals * max(0, self.length - length) // max(1, totals[-1]))
        keep = np.ones(self.length, bool)
        keep[:first] = keep[self.length - last :] = keep[self.removable[:between] + offset] = False
        return keep


class _Strips:
    """The columns that have each kind of ink, in each horizontal strip of the page."""

    def __init__(self, ink: Ink, length: int, em_px: int, between_lines: bool) -> None:
        self._ink, self._length, self._em_px, self._between_lines = ink, length, em_px, between_lines
        masks = ink.marks, ink.specks, ink.scraps, ink.vertical_rules
        self.marks, self._specks, self._scraps, self._rules = (any_per_strip(mask, STRIP) for mask in masks)
        if len(text := np.flatnonzero(self.marks.any(axis=0))):
            cells = self.marks.shape[1]
            border = int(_BORDER_SHARE * cells)
            self._rules[:, : min(text[0], border)] = self._rules[:, max(text[-1] + 1, cells - border) :] = False

    def skew_offsets(self) -> np.ndarray:
        """Return the strips' offsets, in cells, that leave the most blank columns. The page is never rotated."""
        shift = int(_MAX_SLOPE * STRIP * len(self.marks))
        drifts = np.array(sorted(range(-shift, shift + 1), key=abs))
        offsets = np.rint(drifts[:, None] * np.linspace(-0.5, 0.5, len(self.marks))).astype(int)
        inked = _deskew(self.marks, offsets).any(axis=1).sum(axis=1)
        return np.asarray(offsets[(inked + _MIN_SKEW_GAIN * (drifts != 0)).argmin()])

    def bands(self, strips: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return where each band of inked columns starts and ends, in pixels."""
        starts, ends = find_runs(_deskew(strips, offsets).max(axis=0))
        return np.minimum(CELL_PX * starts + 1, self._length - 1), CELL_PX * ends + 1

    def needed(self, offsets: np.ndarray) -> np.ndarray:
        """Return a mask of the pixel columns that must stay."""
        starts, ends = self.bands(self.marks, offsets)
        before, after = self._side_pads(starts, ends, offsets) if self._between_lines else self._end_pads(starts, ends)
        needed = runs_to_mask(starts - np.ceil(before), ends + np.ceil(after), self._length)
        for strips, ems in ((self._specks, _PAD_SPECK), (self._scraps, 0), (self._rules, _PAD_LINE)):
            (starts, ends), pad = self.bands(strips, offsets), max(1, math.ceil(ems * self._em_px))
            needed |= runs_to_mask(starts - pad, ends + pad, self._length)
        return needed

    def _side_pads(self, starts: np.ndarray, ends: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A long line's ink fills its em boxes. A few kana or a title of unknown size may not, and get more padding."""
        em, widths = self._em_px, ends - starts
        lengths = STRIP * CELL_PX * np.maximum.reduceat(_deskew(self.marks, offsets).sum(axis=0), starts // CELL_PX)
        is_odd = (lengths < _SHORT_LINE * em) | (widths > _THICK_LINE * em)
        pads = np.where(is_odd, _PAD_ODD_LINE, _PAD_LINE) * em + 0.8 * np.maximum(0, em - widths)
        # A skewed cut follows its line only to the nearest cell, so it gets one more pixel.
        pads = np.minimum(pads + offsets.any(), _PAD_PUNCTUATION * em)
        return pads, pads

    def _end_pads(self, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Punctuation leaves most of its em box blank, so an end gets more padding unless its ink is dense."""
        em, density = self._em_px, self._ink.marks.sum(axis=0)
        is_dense = np.pad(density > max(em, 0.4 * np.median(density[density > 0])), em)
        depths = np.arange(em // 8, em * 2 // 3 + 1) // CELL_PX
        before, after = (
            np.where(is_dense[em + cells].all(axis=1), _PAD_ALIGNED_END, _PAD_PUNCTUATION) * em
            for cells in (starts[:, None] // CELL_PX + 1 + depths, ends[:, None] // CELL_PX - 2 - depths)
        )
        return before, after


def _deskew(strips: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Shift each strip back by its offset. If `offsets` has several rows, return one result for each."""
    if offsets.ndim == 1 and not offsets.any():
        return strips
    blank = np.zeros((len(strips), shift := int(np.abs(offsets).max())), bool)
    views = np.lib.stride_tricks.sliding_window_view(np.hstack([blank, strips, blank]), strips.shape[1], axis=1)
    return np.asarray(views[np.arange(len(strips)), offsets + shift])


def _removable_columns(inked: np.ndarray, needed: np.ndarray, em_px: int) -> np.ndarray:
    """Return the middle of each gap. A wider gap keeps more, so ruby stays by its line and paragraphs stay apart."""
    removable, ranks = [np.zeros(0, int)], [np.zeros(0)]
    for start, end in zip(*find_runs(~inked), strict=True):
        free, ems = start + np.flatnonzero(~needed[start:end]), (end - start) / em_px
        counted_ems = ems if ems < _WIDE_GAP else _WIDE_GAP + 0.6 * math.log(ems / _WIDE_GAP)
        kept_ems = _MIN_GAP + _KEPT_SHARE * max(0, counted_ems - _LINE_GAP)
        is_margin = start == 0 or end == len(inked)
        count = len(free) if is_margin else min(len(free), max(0, end - start - math.ceil(kept_ems * em_px)))
        removable.append(free[(len(free) - count) // 2 :][:count])
        ranks.append(np.abs(2 * np.arange(count) - count + 0.5) / max(1, count))
    return np.concatenate(removable)[np.concatenate(ranks).argsort(kind="stable")]
