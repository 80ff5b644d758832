"""A page without its spare rows and columns. No pixel that stays is changed."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image

from jdococr.pages.trimming.gaps import STRIP, Gaps
from jdococr.pages.trimming.ink import CELL_PX, Ink
from jdococr.pages.trimming.masks import runs
from jdococr.pages.trimming.typesetting import Typesetting

Size = tuple[int, int]
# When a page keeps its shape, characters grow at most so many times, and a larger page is first reduced to this area.
_MAX_ZOOM, _MAX_PIXELS = 2, 4_000_000


@dataclass(frozen=True)
class Cuts:
    """Where an RGB page can be cut."""

    page: Image.Image
    columns: Gaps
    rows: Gaps

    @classmethod
    def find(cls, page: Image.Image) -> Self:
        ink = Ink.find(page)
        turned = ink.transposed()
        text = Typesetting.of(ink.marks)
        columns = Gaps.find(ink, page.width, text.em_px, between_lines=text.is_vertical)
        return cls(page, columns, Gaps.find(turned, page.height, text.em_px, between_lines=text.is_horizontal))

    @property
    def least_size(self) -> Size:
        return self.columns.least_length, self.rows.least_length

    def picture(self, size: Size) -> Image.Image:
        """The page at any size from `least_size` up. A side that is longer than the page's is filled with paper."""
        kept = self.applied(np.asarray(self.page), size)
        picture = Image.fromarray(kept)
        if picture.size == size:
            return picture
        paper = np.median(kept[::8, ::8], axis=(0, 1))
        sheet = Image.new("RGB", size, tuple(paper.astype(int).tolist()))
        sheet.paste(picture, ((size[0] - picture.width) // 2, (size[1] - picture.height) // 2))
        return sheet

    def applied(self, values: np.ndarray, size: Size) -> np.ndarray:
        """What stays of an array with a value for each pixel. At most one direction leans, and that is cut first."""
        cuts = [(self.rows, size[1], 0), (self.columns, size[0], 1)]
        for gaps, length, axis in cuts[::-1] if self.columns.offsets.any() else cuts:
            firsts = np.flatnonzero(np.diff(gaps.offsets, prepend=gaps.offsets[0] - 1))
            parts = np.split(values, firsts[1:] * STRIP * CELL_PX, axis=1 - axis)
            keeps = (gaps.keep(length, offset) for offset in gaps.offsets[firsts])
            parts = [_joined(part, keep, axis) for part, keep in zip(parts, keeps, strict=True)]
            values = np.concatenate(parts, axis=1 - axis) if len(parts) > 1 else parts[0]
        return values


def trim_keeping_shape(image: Image.Image) -> Image.Image:
    """For a model whose scaling we cannot steer. It scales the result as it would the page, so characters grow."""
    shrink = math.sqrt(image.width * image.height / _MAX_PIXELS)
    small = image.resize((math.ceil(image.width / shrink), math.ceil(image.height / shrink))) if shrink > 1 else image
    cuts = Cuts.find(small.convert("RGB"))
    share = max(1 / _MAX_ZOOM, cuts.least_size[0] / small.width, cuts.least_size[1] / small.height)
    return cuts.picture((math.ceil(share * small.width), math.ceil(share * small.height))) if share < 1 else image


def _joined(values: np.ndarray, keep: np.ndarray, axis: int) -> np.ndarray:
    """Copying whole runs is several times faster than picking out pixels."""
    parts = [values[:, start:end] if axis else values[start:end] for start, end in zip(*runs(keep), strict=True)]
    return np.concatenate(parts, axis=axis)
