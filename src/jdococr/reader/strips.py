"""A strip is the picture of one line as the recogniser sees it. Training and reading both make it here."""

from itertools import pairwise

import numpy as np
from PIL import Image

from jdococr.reader.lines import FoundLine

# A line is scaled so that its em has this size, in the middle of a strip of this thickness.
EM_PX, STRIP_PX = 32, 40
# The recogniser has a column of features for each stride, and looks for a character's centre at each step.
STRIDE_PX, STEP_PX = 8, 2
# A strip with less contrast than this many grey levels is not stretched further, so that bare paper stays bare.
_MIN_CONTRAST = 40
# A strip goes on for this many ems past each end of its line.
MARGIN = 0.6
# A bent line is cut out in straight pieces of this length.
_PIECE_PX = 128


class Pyramid:
    """A grey page at several sizes. A strip is cut from the one nearest to its own, so that no thin stroke is lost."""

    def __init__(self, page: Image.Image) -> None:
        self.page, self._levels = page, {0: page}

    def strip(self, line: FoundLine, max_ems: float = np.inf) -> np.ndarray:
        """Return the line's grey pixels, running along x. A vertical line is transposed."""
        step = line.em / EM_PX
        level = max(0, int(np.log(step) / np.log(1.3)))
        if level not in self._levels:
            size = [max(1, round(side / 1.3**level)) for side in self.page.size]
            self._levels[level] = self.page.resize((size[0], size[1]), Image.Resampling.BILINEAR, reducing_gap=2)
        image = self._levels[level]
        length = int(np.ceil((min(line.length / line.em, max_ems) + 2 * MARGIN) * EM_PX / STRIDE_PX)) * STRIDE_PX
        edges = [*range(0, length, _PIECE_PX), length]
        along = line.start - MARGIN * line.em + np.array(edges) * step
        sides = np.stack([np.stack([along, line.middle(along) + sign * STRIP_PX / 2 * step], 1) for sign in (-1, 1)], 1)
        corners = (sides[..., ::-1] if line.vertical else sides) * np.divide(image.size, self.page.size)
        mesh = [
            ((left, 0, right, STRIP_PX), (*first[0], *first[1], *last[1], *last[0]))
            for (left, right), (first, last) in zip(pairwise(edges), pairwise(corners.tolist()), strict=True)
        ]
        paper = 0 if line.reversed else 255
        strip = image.transform((length, STRIP_PX), Image.Transform.MESH, mesh, Image.Resampling.BILINEAR, 1, paper)
        return 255 - np.asarray(strip) if line.reversed else np.asarray(strip)


def to_ink(grey: np.ndarray) -> np.ndarray:
    """Return the strip with paper at 0 and full ink at about 1, whatever the colours of its paper and ink."""
    levels = np.cumsum(np.bincount(grey.ravel(), minlength=256))
    dark, paper = np.searchsorted(levels, [0.015 * grey.size, 0.8 * grey.size])
    return ((np.float32(paper) - grey) / np.float32(max(paper - dark, _MIN_CONTRAST))).clip(-1, 1.5)
