"""Removing a page's blank rows and columns of pixels. The pixels that stay are not changed."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image

from jdococr.pages.trimming.gaps import STRIP, Gaps
from jdococr.pages.trimming.ink import CELL_PX, Ink
from jdococr.pages.trimming.masks import find_runs
from jdococr.pages.trimming.typesetting import HORIZONTAL, VERTICAL, estimate_typesetting

Size = tuple[int, int]
# `trim_keeping_shape` enlarges characters by at most this factor, and first reduces a larger page to this area.
_MAX_ZOOM, _MAX_PIXELS = 2, 4_000_000


@dataclass(frozen=True)
class Cuts:
    """An RGB page, with the columns and rows that can be removed from it."""

    page: Image.Image
    columns: Gaps
    rows: Gaps

    @classmethod
    def find(cls, page: Image.Image) -> Self:
        ink = Ink.find(page)
        direction, em_px = estimate_typesetting(ink.marks)
        columns = Gaps.find(ink, page.width, em_px, between_lines=direction == VERTICAL)
        rows = Gaps.find(ink.transposed(), page.height, em_px, between_lines=direction == HORIZONTAL)
        return cls(page, columns, rows)

    @property
    def min_size(self) -> Size:
        return self.columns.min_length, self.rows.min_length

    def picture(self, size: Size) -> Image.Image:
        """Return the page trimmed to any size from `min_size` up. A side longer than the page's is padded."""
        kept = self.apply(np.asarray(self.page), size)
        picture = Image.fromarray(kept)
        if picture.size == size:
            return picture
        paper = np.median(kept[::8, ::8], axis=(0, 1))
        canvas = Image.new("RGB", size, tuple(paper.astype(int).tolist()))
        canvas.paste(picture, ((size[0] - picture.width) // 2, (size[1] - picture.height) // 2))
        return canvas

    def apply(self, values: np.ndarray, size: Size) -> np.ndarray:
        """Trim an array that has a value for each pixel. At most one axis has skewed cuts, and it is cut first."""
        cuts = [(self.rows, size[1], 0), (self.columns, size[0], 1)]
        for gaps, length, axis in cuts[::-1] if self.columns.offsets.any() else cuts:
            changes = np.flatnonzero(np.diff(gaps.offsets, prepend=gaps.offsets[0] - 1))
            parts = np.split(values, changes[1:] * STRIP * CELL_PX, axis=1 - axis)
            keeps = (gaps.keep(length, offset) for offset in gaps.offsets[changes])
            parts = [_select(part, keep, axis) for part, keep in zip(parts, keeps, strict=True)]
            values = np.concatenate(parts, axis=1 - axis) if len(parts) > 1 else parts[0]
        return values


def trim_keeping_shape(image: Image.Image) -> Image.Image:
    """Trim at the same aspect ratio, for a model whose resizing we cannot control. Its characters then look larger."""
    shrink = math.sqrt(image.width * image.height / _MAX_PIXELS)
    small = image.resize((math.ceil(image.width / shrink), math.ceil(image.height / shrink))) if shrink > 1 else image
    cuts = Cuts.find(small.convert("RGB"))
    share = max(1 / _MAX_ZOOM, cuts.min_size[0] / small.width, cuts.min_size[1] / small.height)
    return cuts.picture((math.ceil(share * small.width), math.ceil(share * small.height))) if share < 1 else image


def _select(values: np.ndarray, keep: np.ndarray, axis: int) -> np.ndarray:
    """Keep the chosen rows or columns. Copying whole runs is several times faster than boolean indexing."""
    parts = [values[:, start:end] if axis else values[start:end] for start, end in zip(*find_runs(keep), strict=True)]
    return np.concatenate(parts, axis=axis)
