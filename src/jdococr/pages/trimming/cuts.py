"""The rows and columns of a page that are kept, and the picture that they make."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image

from jdococr.pages.trimming.ink import inked_lines

Size = tuple[int, int]
_GAP_PX, _GAP_SLOPE = 12, 0.1
# When a page keeps its shape, characters grow at most so many times, and a larger page is first reduced to this area.
_MAX_ZOOM, _MAX_PIXELS = 2, 4_000_000


@dataclass(frozen=True)
class Gaps:
    """The blank stretches along one side of a page, and the least that each may shrink to."""

    length: int
    starts: np.ndarray
    widths: np.ndarray
    least: np.ndarray

    @classmethod
    def between(cls, inked: np.ndarray) -> Self:
        edges = np.flatnonzero(np.diff(inked, prepend=True, append=True))
        starts, widths = edges[::2], edges[1::2] - edges[::2]
        least = np.minimum(widths, _GAP_PX + _GAP_SLOPE * (widths - _GAP_PX)).astype(int)
        return cls(len(inked), starts, widths, least)

    @property
    def least_length(self) -> int:
        return self.length - int((self.widths - self.least).sum())

    def kept(self, length: int) -> np.ndarray:
        """The places that stay in a side of at most this length. Each gap gets back the same share of what it lost."""
        lost = np.concatenate([[0], (self.widths - self.least).cumsum()])
        cuts = np.diff(lost * max(0, self.length - length) // max(1, lost[-1]))
        keep = np.ones(self.length, bool)
        for start, width, cut in zip(self.starts, self.widths, cuts, strict=True):
            first = 0 if start == 0 else start + (width - cut) // (1 if start + width == self.length else 2)
            keep[first : first + cut] = False
        return np.flatnonzero(keep)


@dataclass(frozen=True)
class Cuts:
    """Where a page can be cut. `pixels` has the shape height x width x 3."""

    pixels: np.ndarray
    rows: Gaps
    columns: Gaps

    @classmethod
    def find(cls, pixels: np.ndarray) -> Self:
        return cls(pixels, *map(Gaps.between, inked_lines(pixels)))

    @property
    def least_size(self) -> Size:
        return self.columns.least_length, self.rows.least_length

    def picture(self, size: Size) -> Image.Image:
        """The page at any size from `least_size` up. A side that is longer than the page's is filled with paper."""
        kept = self.pixels.take(self.rows.kept(size[1]), axis=0).take(self.columns.kept(size[0]), axis=1)
        page = Image.fromarray(kept)
        if page.size == size:
            return page
        paper = np.median(kept[::8, ::8], axis=(0, 1))
        sheet = Image.new("RGB", size, tuple(paper.astype(int).tolist()))
        sheet.paste(page, ((size[0] - page.width) // 2, (size[1] - page.height) // 2))
        return sheet


def trim_keeping_shape(image: Image.Image) -> Image.Image:
    """For a model whose scaling we cannot steer. It scales the result as it would the page, so characters grow."""
    shrink = math.sqrt(image.width * image.height / _MAX_PIXELS)
    small = image.resize((math.ceil(image.width / shrink), math.ceil(image.height / shrink))) if shrink > 1 else image
    cuts = Cuts.find(np.asarray(small.convert("RGB")))
    share = max(1 / _MAX_ZOOM, cuts.least_size[0] / small.width, cuts.least_size[1] / small.height)
    return cuts.picture((math.ceil(share * small.width), math.ceil(share * small.height))) if share < 1 else image
