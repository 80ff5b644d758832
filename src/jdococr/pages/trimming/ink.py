"""Finding a page's ink, and classifying it.

Ink is found by its edges in each colour channel, so it may be darker or lighter than the paper, or only differ in
colour. Shadows and dark borders are smooth inside, so they do not count.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image
from scipy import ndimage

from jdococr.pages.trimming.masks import dilate, dilate_x, pool, row_groups, unpool

# Each cell of a mask covers a square with a side of this many pixels. Averaging them halves a scanner's noise.
CELL_PX = 2
# Cells are counted in square blocks, and the background is estimated in square areas of blocks.
_BLOCK, _AREA = 4, 4

# An edge is a step between two cells that exceeds this many grey levels, and this multiple of the paper's noise.
_MIN_STEP, _NOISE_FACTOR = 7, 2.5
# Noisy patches of paper raise the threshold locally. Dense faint text looks like noise too, so this caps the rise.
_MAX_LOCAL_STEP = 16
# A step of this share of the page's strongest always counts, however noisy the paper is.
_STRONG_SHARE = 0.4
# A shadow weakens every step in it, so the thresholds are lowered there, down to this share.
_MIN_SHADE = 0.4
# Beside an edge that is this many times stronger, a step is only that edge's blur or JPEG ringing.
_HALO_RATIO = 3

# A mark has at least this many edge cells in 3 x 3 blocks. A faint mark also needs the second number in total.
_CLUSTER_CELLS, _FAINT_CELLS = 16, 60
# Ink that touches the image's border, and stays within this share of it, is a corner of the paper or the like.
_BORDER_SHARE = 0.06

# A rule is traced in segments of this many cells, and may shift sideways by one cell from segment to segment.
_SEGMENT = 8
# A rule is longer than any stroke of a character: this share of the page's longer side, and at least this many cells.
_RULE_SHARE, _MIN_RULE = 0.18, 64
# The steps along a rule are at most this share of those across it, and its ragged edge is this many cells wide.
_MAX_ROUGHNESS, _EDGE_WIDTH = 0.55, 2


@dataclass(frozen=True)
class Ink:
    """A mask of cells for each kind of ink. Cell n is true if there is an edge between cells n and n + 1."""

    # Marks are characters and pictures.
    marks: np.ndarray
    # Specks are too small or too faint to be characters. Most are dust, but one may be a full stop.
    specks: np.ndarray
    # Scraps are bumps on rules, and ink on the image's border. They are kept, but need no padding.
    scraps: np.ndarray
    # Frames and the edges of the paper count as rules too.
    vertical_rules: np.ndarray
    horizontal_rules: np.ndarray

    @classmethod
    def find(cls, image: Image.Image) -> Self:
        planes = np.stack([np.asarray(plane) for plane in image.reduce(CELL_PX).split()])
        across, down = np.zeros((2, *planes.shape[1:]), np.uint8)
        across[:, :-1], down[:-1] = _steps(planes[:, :, 1:], planes[:, :, :-1]), _steps(planes[:, 1:], planes[:, :-1])
        steps, green = np.maximum(across, down), planes[1]
        faint, strong = _thresholds(steps, green)
        edges = (steps > faint) & (steps > dilate(steps, 2) // _HALO_RATIO)
        vertical = edges & _on_vertical_rule(green, across, down, faint)
        horizontal = edges & _on_vertical_rule(*(np.ascontiguousarray(a.T) for a in (green, down, across, faint))).T
        marks, specks, scraps = _classify(edges & ~(vertical | horizontal), steps > strong)
        on_rules = specks & unpool(dilate(pool(vertical | horizontal, _BLOCK, np.logical_or)), _BLOCK, edges.shape)
        return cls(marks, specks & ~on_rules, scraps | on_rules, vertical, horizontal)

    def transposed(self) -> "Ink":
        return Ink(self.marks.T, self.specks.T, self.scraps.T, self.horizontal_rules.T, self.vertical_rules.T)


def _steps(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the largest absolute difference in any channel."""
    return np.asarray((np.maximum(a, b) - np.minimum(a, b)).max(axis=0))


def _thresholds(steps: np.ndarray, brightness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return two thresholds for each cell: one for any edge, and one for a strong edge."""
    blocks, light = pool(steps, _BLOCK, np.maximum), pool(brightness, _BLOCK * _AREA, np.maximum)
    shade = (light / max(1, np.percentile(light, 75))).clip(_MIN_SHADE, 1)
    noise, strongest = np.percentile(blocks, [20, 99])
    local_noise = dilate(pool(blocks, _AREA, np.minimum))
    strong = shade * _STRONG_SHARE * strongest
    faint = np.maximum(shade * _NOISE_FACTOR * noise, np.minimum(_NOISE_FACTOR * local_noise, _MAX_LOCAL_STEP))
    faint, strong = (values.clip(_MIN_STEP).astype(np.uint8) for values in (np.minimum(faint, strong), strong))
    return unpool(faint, _BLOCK * _AREA, steps.shape), unpool(strong, _BLOCK * _AREA, steps.shape)


def _on_vertical_rule(brightness: np.ndarray, across: np.ndarray, along: np.ndarray, faint: np.ndarray) -> np.ndarray:
    """Return a mask of vertical rules. Unlike a text line, a rule has a smooth edge whose gradient keeps its sign."""
    height = len(brightness)
    slope = np.zeros(brightness.shape, np.int16)
    np.subtract(brightness[:, 1:], brightness[:, :-1], out=slope[:, :-1], dtype=np.int16)
    is_step = np.abs(slope) > faint // 2
    # Rising and falling edges are traced side by side, in one array.
    straight = row_groups(dilate_x(np.hstack([is_step & (slope > 0), is_step & (slope < 0)])), _SEGMENT).min(axis=1)
    sum_across, sum_along = (dilate_x(row_groups(a, _SEGMENT).sum(axis=1, dtype=np.uint16)) for a in (across, along))
    straight &= np.tile(sum_along < _MAX_ROUGHNESS * sum_across, 2)
    straight[1:-1] |= dilate_x(straight[:-2]) & straight[2:]  # This bridges the place where another rule crosses.
    min_length = max(_MIN_RULE, min(_RULE_SHARE * max(brightness.shape), 0.7 * height)) // _SEGMENT
    is_long = _chain_lengths(straight) + _chain_lengths(straight[::-1])[::-1] > min_length
    # A rule explains only steps that are no stronger than its own, so a page number on a faint crease stays a mark.
    peak = dilate_x(row_groups(across, _SEGMENT).max(axis=1))
    strength = np.minimum(peak, 2 * sum_across // _SEGMENT).astype(np.uint8)
    strength = dilate_x(dilate_x((strength * np.logical_or(*np.hsplit(is_long, 2))).T).T, _EDGE_WIDTH)
    return np.asarray(np.maximum(across, along) <= strength.repeat(_SEGMENT, axis=0)[:height])


def _chain_lengths(straight: np.ndarray) -> np.ndarray:
    """Return the length of the chain of segments that ends at each segment, counted from above."""
    lengths = straight.astype(np.int16)
    for row in range(1, len(lengths)):
        lengths[row] *= 1 + dilate_x(lengths[row - 1])
    return lengths


def _classify(edges: np.ndarray, is_strong: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the marks, specks and scraps. An isolated faint edge is noise, and is none of them."""
    counts = pool(edges.view(np.uint8), _BLOCK, np.add)
    strong_blocks = pool(edges & is_strong, _BLOCK, np.logical_or)
    clustered = (counts > 0) & (ndimage.convolve(counts, np.ones((3, 3)), mode="constant") >= _CLUSTER_CELLS)
    blobs, count = ndimage.label(clustered, np.ones((3, 3)))
    cells, strong = (np.bincount(blobs.ravel(), values.ravel(), count + 1) for values in (counts, strong_blocks))

    on_border = np.zeros(count + 1, bool)
    on_border[blobs[[0, -1]]] = on_border[blobs[:, [0, -1]]] = True
    rows, columns = (slice(int(_BORDER_SHARE * side), side - int(_BORDER_SHARE * side)) for side in blobs.shape)
    on_border[blobs[rows, columns]] = False
    # Strong ink along a side may be a thumb index, or text that was cropped closely. Only in a corner is it a scrap.
    for along_side in (blobs[rows], blobs[:, columns]):
        on_border[along_side[strong[along_side] > 0]] = False

    def near(chosen: np.ndarray) -> np.ndarray:
        return edges & unpool(dilate(chosen[blobs] & clustered), _BLOCK, edges.shape)

    marks = near(~on_border & ((strong > 0) | (cells >= _FAINT_CELLS)))
    scraps = near(on_border) & ~marks
    return marks, ((edges & is_strong) | near(~on_border)) & ~(marks | scraps), scraps
