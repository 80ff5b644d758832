"""The columns of a page that may be cut. For its rows, the same is asked of the transposed page.

Widths are in ems: the thickness of a line of the page's main text.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from jdococr.pages.trimming.ink import CELL_PX, Ink
from jdococr.pages.trimming.masks import covered, in_strips, runs

# A cut that follows a skewed line moves sideways between strips of so many cells. It follows up to this slope.
STRIP = 16
_MAX_SLOPE = 0.045
# A cut stays straight unless leaning frees more than so many cells.
_LEAN_GAIN = 4

# The paper that is kept beside ink, so that each character keeps its whole square: beside a long line, beside a short
# or a thick one, where many lines start or end together, and where the ink may be a bracket or a full stop.
_BESIDE_LINE, _BESIDE_ODD_LINE, _AT_FULL_END, _AT_PUNCTUATION = 0.1, 0.3, 0.3, 0.7
_SHORT_LINE, _THICK_LINE = 8, 1.35
# And beside a speck, which may be a middle dot.
_AT_SPECK = 0.45
# A straight line outside all text, and within this share of the image's boundary, is the scanner's or the sheet's edge.
_BORDER_SHARE = 0.1

# Gaps up to the first width shrink to the second. Wider ones keep this share of the rest, and past the last, ever less.
_LINE_GAP, _LEAST_GAP, _KEPT_SHARE, _WIDE_GAP = 0.8, 0.22, 0.6, 1.5


@dataclass(frozen=True)
class Gaps:
    length: int
    # What may go from each end, in pixels.
    margins: tuple[int, int]
    # The columns between them that may go, those that are least missed first.
    spare: np.ndarray
    # For each strip, how far the spare columns lie to the side.
    offsets: np.ndarray

    @classmethod
    def find(cls, ink: Ink, length: int, em_px: int, between_lines: bool) -> Self:
        """`between_lines` says that the lines of text are upright, so that the cuts run between them."""
        strips = _Strips(ink, length, em_px, between_lines)
        upright = np.zeros(len(strips.marks), int)
        if not strips.marks.any():  # whatever such a page has, it is too faint for us to cut around
            return cls(length, (0, 0), np.zeros(0, int), upright)
        needed = strips.needed(upright)
        start, end = np.flatnonzero(needed)[[0, -1]] + (0, 1)
        offsets = strips.lean() if between_lines else upright
        if reach := CELL_PX * np.abs(offsets).max():
            needed = strips.needed(offsets)
        needed[: start + reach] = needed[max(0, end - reach) :] = True
        spare = _spare(covered(*strips.bands(strips.marks, offsets), length), needed, em_px)
        return cls(length, (int(start), int(length - end)), spare, CELL_PX * offsets)

    @property
    def least_length(self) -> int:
        return self.length - sum(self.margins) - len(self.spare)

    def keep(self, length: int, offset: int) -> np.ndarray:
        """Which columns of a strip stay, in at most this length. Every gap gets back a like share of what it lost."""
        most = np.cumsum([0, *self.margins, len(self.spare)])
        first, last, between = np.diff(most * max(0, self.length - length) // max(1, most[-1]))
        keep = np.ones(self.length, bool)
        keep[:first] = keep[self.length - last :] = keep[self.spare[:between] + offset] = False
        return keep


class _Strips:
    """Which columns have each kind of ink, strip by strip."""

    def __init__(self, ink: Ink, length: int, em_px: int, between_lines: bool) -> None:
        self._ink, self._length, self._em_px, self._between_lines = ink, length, em_px, between_lines
        masks = ink.marks, ink.specks, ink.scraps, ink.upright_lines
        self.marks, self._specks, self._scraps, self._rules = (in_strips(mask, STRIP) for mask in masks)
        if len(text := np.flatnonzero(self.marks.any(axis=0))):
            cells = self.marks.shape[1]
            border = int(_BORDER_SHARE * cells)
            self._rules[:, : min(text[0], border)] = self._rules[:, max(text[-1] + 1, cells - border) :] = False

    def lean(self) -> np.ndarray:
        """The offsets, in cells, along which the most paper is blank. The page itself is never turned or sheared."""
        reach = int(_MAX_SLOPE * STRIP * len(self.marks))
        drifts = np.array(sorted(range(-reach, reach + 1), key=abs))
        offsets = np.rint(drifts[:, None] * np.linspace(-0.5, 0.5, len(self.marks))).astype(int)
        inked = _aligned(self.marks, offsets).any(axis=1).sum(axis=1)
        return np.asarray(offsets[(inked + _LEAN_GAIN * (drifts != 0)).argmin()])

    def bands(self, strips: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each band of inked columns starts and ends, in pixels."""
        starts, ends = runs(_aligned(strips, offsets).max(axis=0))
        return np.minimum(CELL_PX * starts + 1, self._length - 1), CELL_PX * ends + 1

    def needed(self, offsets: np.ndarray) -> np.ndarray:
        """For each column of pixels, whether it must stay."""
        starts, ends = self.bands(self.marks, offsets)
        before, after = self._beside(starts, ends, offsets) if self._between_lines else self._at_ends(starts, ends)
        needed = covered(starts - np.ceil(before), ends + np.ceil(after), self._length)
        for strips, ems in ((self._specks, _AT_SPECK), (self._scraps, 0), (self._rules, _BESIDE_LINE)):
            (starts, ends), pad = self.bands(strips, offsets), max(1, math.ceil(ems * self._em_px))
            needed |= covered(starts - pad, ends + pad, self._length)
        return needed

    def _beside(self, starts: np.ndarray, ends: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A long line's ink fills its squares. A few kana do not, nor does a title of a size that we do not know."""
        em, widths = self._em_px, ends - starts
        lengths = STRIP * CELL_PX * np.maximum.reduceat(_aligned(self.marks, offsets).sum(axis=0), starts // CELL_PX)
        is_odd = (lengths < _SHORT_LINE * em) | (widths > _THICK_LINE * em)
        pads = np.where(is_odd, _BESIDE_ODD_LINE, _BESIDE_LINE) * em + 0.8 * np.maximum(0, em - widths)
        # A leaning cut follows its line only to the nearest cell, so it gets a pixel more.
        pads = np.minimum(pads + offsets.any(), _AT_PUNCTUATION * em)
        return pads, pads

    def _at_ends(self, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Punctuation leaves most of its square blank. Where ink is dense up to an end, whole characters end there."""
        em, density = self._em_px, self._ink.marks.sum(axis=0)
        is_dense = np.pad(density > max(em, 0.4 * np.median(density[density > 0])), em)
        depths = np.arange(em // 8, em * 2 // 3 + 1) // CELL_PX
        before, after = (
            np.where(is_dense[em + cells].all(axis=1), _AT_FULL_END, _AT_PUNCTUATION) * em
            for cells in (starts[:, None] // CELL_PX + 1 + depths, ends[:, None] // CELL_PX - 2 - depths)
        )
        return before, after


def _aligned(strips: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each strip moved back by its offset. Several rows of offsets give as many results."""
    if offsets.ndim == 1 and not offsets.any():
        return strips
    blank = np.zeros((len(strips), reach := int(np.abs(offsets).max())), bool)
    views = np.lib.stride_tricks.sliding_window_view(np.hstack([blank, strips, blank]), strips.shape[1], axis=1)
    return np.asarray(views[np.arange(len(strips)), offsets + reach])


def _spare(inked: np.ndarray, needed: np.ndarray, em_px: int) -> np.ndarray:
    """The middle of each gap. A wider gap keeps more, so ruby stays nearest its own line and paragraphs stay apart."""
    spare, ranks = [np.zeros(0, int)], [np.zeros(0)]
    for start, end in zip(*runs(~inked), strict=True):
        free, ems = start + np.flatnonzero(~needed[start:end]), (end - start) / em_px
        counted_ems = ems if ems < _WIDE_GAP else _WIDE_GAP + 0.6 * math.log(ems / _WIDE_GAP)
        kept_ems = _LEAST_GAP + _KEPT_SHARE * max(0, counted_ems - _LINE_GAP)
        is_margin = start == 0 or end == len(inked)
        count = len(free) if is_margin else min(len(free), max(0, end - start - math.ceil(kept_ems * em_px)))
        spare.append(free[(len(free) - count) // 2 :][:count])
        ranks.append(np.abs(2 * np.arange(count) - count + 0.5) / max(1, count))
    return np.concatenate(spare)[np.concatenate(ranks).argsort(kind="stable")]
