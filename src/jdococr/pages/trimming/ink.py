"""Where a page has ink, and of which kind.

Ink is found by its edges, in each colour channel. So it may be darker or lighter than the paper, or only of another
colour. Shadows and dark borders are smooth inside, and hold none.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image
from scipy import ndimage

from jdococr.pages.trimming.masks import grown, pieces, pooled, stretched, widened

# The masks have one cell for each square of so many pixels. Averaging them halves a scanner's grain.
CELL_PX = 2
# Cells are counted in square blocks, and the paper is judged in square areas of blocks.
_BLOCK, _AREA = 4, 4

# An edge is a step between two cells of more than so many levels of 255, and so many times the paper's own steps.
_MIN_STEP, _OVER_GRAIN = 7, 2.5
# Paper that is rough only in places raises that threshold there. Dense faint type is rough too, so this limits it.
_MAX_LOCAL_STEP = 16
# However rough the paper is, a step of this share of the page's strongest counts.
_STRONG_SHARE = 0.4
# A shadow weakens every step in it. The thresholds follow, down to this share.
_DEEPEST_SHADE = 0.4
# Beside an edge that is so many times stronger, a step is only that edge's blur or JPEG ringing.
_HALO = 3

# A mark has at least so many edge cells within three blocks each way. A faint one also has so many in all.
_CLUSTER_CELLS, _FAINT_CELLS = 16, 60
# What touches the image's boundary, and reaches no further in than this share, is a corner of the sheet or the like.
_RIM_SHARE = 0.06

# A straight line is followed in pieces of so many cells, and may move sideways by one cell from piece to piece.
_PIECE = 8
# It is longer than any stroke of a character: this share of the page's longer side, and at least so many cells.
_LINE_SHARE, _MIN_LINE = 0.18, 64
# Its steps along its length are at most this share of those across it, and its frayed edge is so many cells wide.
_MAX_ROUGHNESS, _FRAY = 0.55, 2


@dataclass(frozen=True)
class Ink:
    """Masks of cells. Cell n marks a step between cells n and n + 1."""

    # Characters and pictures.
    marks: np.ndarray
    # Too small or too faint to be a character. Most are dust, but one may be a full stop.
    specks: np.ndarray
    # Bumps on lines, and what lies on the image's boundary. They are kept, but need no paper around them.
    scraps: np.ndarray
    # Rules, frames and the edges of the sheet.
    upright_lines: np.ndarray
    level_lines: np.ndarray

    @classmethod
    def find(cls, image: Image.Image) -> Self:
        planes = np.stack([np.asarray(plane) for plane in image.reduce(CELL_PX).split()])
        across, down = np.zeros((2, *planes.shape[1:]), np.uint8)
        across[:, :-1], down[:-1] = _steps(planes[:, :, 1:], planes[:, :, :-1]), _steps(planes[:, 1:], planes[:, :-1])
        steps, green = np.maximum(across, down), planes[1]
        faint, strong = _thresholds(steps, green)
        edges = (steps > faint) & (steps > grown(steps, 2) // _HALO)
        upright = edges & _on_upright_line(green, across, down, faint)
        level = edges & _on_upright_line(*(np.ascontiguousarray(mask.T) for mask in (green, down, across, faint))).T
        marks, specks, scraps = _by_kind(edges & ~(upright | level), steps > strong)
        on_lines = specks & stretched(grown(pooled(upright | level, _BLOCK, np.logical_or)), _BLOCK, edges.shape)
        return cls(marks, specks & ~on_lines, scraps | on_lines, upright, level)

    def transposed(self) -> "Ink":
        return Ink(self.marks.T, self.specks.T, self.scraps.T, self.level_lines.T, self.upright_lines.T)


def _steps(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The greatest difference in any channel."""
    return np.asarray((np.maximum(one, other) - np.minimum(one, other)).max(axis=0))


def _thresholds(steps: np.ndarray, brightness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each cell, the step above which there is an edge, and that above which it is a strong one."""
    blocks, light = pooled(steps, _BLOCK, np.maximum), pooled(brightness, _BLOCK * _AREA, np.maximum)
    shade = (light / max(1, np.percentile(light, 75))).clip(_DEEPEST_SHADE, 1)
    grain, strongest = np.percentile(blocks, [20, 99])
    local_grain = grown(pooled(blocks, _AREA, np.minimum))
    strong = shade * _STRONG_SHARE * strongest
    faint = np.maximum(shade * _OVER_GRAIN * grain, np.minimum(_OVER_GRAIN * local_grain, _MAX_LOCAL_STEP))
    faint, strong = (
        stretched(threshold.clip(_MIN_STEP).astype(np.uint8), _BLOCK * _AREA, steps.shape)
        for threshold in (np.minimum(faint, strong), strong)
    )
    return faint, strong


def _on_upright_line(brightness: np.ndarray, across: np.ndarray, along: np.ndarray, faint: np.ndarray) -> np.ndarray:
    """A line's edge goes from light to dark the same way all along, and smoothly. That of a line of text does not."""
    height = len(brightness)
    slope = np.zeros(brightness.shape, np.int16)
    np.subtract(brightness[:, 1:], brightness[:, :-1], out=slope[:, :-1], dtype=np.int16)
    is_step = np.abs(slope) > faint // 2
    # The edges that get lighter and those that get darker are followed side by side, in one array.
    straight = pieces(widened(np.hstack([is_step & (slope > 0), is_step & (slope < 0)])), _PIECE).min(axis=1)
    sum_across, sum_along = (widened(pieces(steps, _PIECE).sum(axis=1, dtype=np.uint16)) for steps in (across, along))
    straight &= np.tile(sum_along < _MAX_ROUGHNESS * sum_across, 2)
    straight[1:-1] |= widened(straight[:-2]) & straight[2:]  # another line crosses here
    least = max(_MIN_LINE, min(_LINE_SHARE * max(brightness.shape), 0.7 * height)) // _PIECE
    is_long = _chain_lengths(straight) + _chain_lengths(straight[::-1])[::-1] > least
    # A line accounts only for steps that are no stronger than its own, so a page number on a faint crease stays a mark.
    strength = np.minimum(widened(pieces(across, _PIECE).max(axis=1)), 2 * sum_across // _PIECE).astype(np.uint8)
    strength = widened(widened((strength * np.logical_or(*np.hsplit(is_long, 2))).T).T, _FRAY)
    return np.asarray(np.maximum(across, along) <= strength.repeat(_PIECE, axis=0)[:height])


def _chain_lengths(straight: np.ndarray) -> np.ndarray:
    """How many pieces lead down to each one, itself included."""
    lengths = straight.astype(np.int16)
    for row in range(1, len(lengths)):
        lengths[row] *= 1 + widened(lengths[row - 1])
    return lengths


def _by_kind(edges: np.ndarray, is_strong: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Marks, specks and scraps. A faint edge that stands alone is the paper's grain, and is none of them."""
    counts = pooled(edges.view(np.uint8), _BLOCK, np.add)
    strong_blocks = pooled(edges & is_strong, _BLOCK, np.logical_or)
    clustered = (counts > 0) & (ndimage.convolve(counts, np.ones((3, 3)), mode="constant") >= _CLUSTER_CELLS)
    blobs, count = ndimage.label(clustered, np.ones((3, 3)))
    cells, strong = (np.bincount(blobs.ravel(), values.ravel(), count + 1) for values in (counts, strong_blocks))

    on_rim = np.zeros(count + 1, bool)
    on_rim[blobs[[0, -1]]] = on_rim[blobs[:, [0, -1]]] = True
    rows, columns = (slice(int(_RIM_SHARE * side), side - int(_RIM_SHARE * side)) for side in blobs.shape)
    on_rim[blobs[rows, columns]] = False
    # Strong ink along a side may be a thumb index, or text that was cropped closely. Only in a corner is it a scrap.
    for along_side in (blobs[rows], blobs[:, columns]):
        on_rim[along_side[strong[along_side] > 0]] = False

    def near(chosen: np.ndarray) -> np.ndarray:
        return edges & stretched(grown(chosen[blobs] & clustered), _BLOCK, edges.shape)

    marks = near(~on_rim & ((strong > 0) | (cells >= _FAINT_CELLS)))
    scraps = near(on_rim) & ~marks
    return marks, ((edges & is_strong) | near(~on_rim)) & ~(marks | scraps), scraps
