"""Finding a page's lines at the scales that suit its type, and finding which way up it lies."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from jdococr.reader.characters import read_strips
from jdococr.reader.lines import CELL_PX, CHANNELS, FoundLine, body_em, find_lines, find_rules
from jdococr.reader.networks import Weights
from jdococr.reader.strips import STRIP_PX, Pyramid

# At this many pixels, the type of anything from a pocket book to a newspaper has a size that the detector can see.
_FIRST_PIXELS, _MAX_PIXELS = 1_100_000, 16_000_000
# If the body's em is outside this range, the page is looked at again at a better scale.
_GOOD_EM_PX, _BEST_EM_PX = (13, 20), 15.5
# Headlines are looked for at a fraction of the body's scale. Each scale keeps the lines within these sizes.
_HEADLINE_SCALE, _MAX_EM_PX, _MIN_HEADLINE_EM_PX = 0.3, 44, 10
# A large page is looked at in overlapping bands, which bounds the memory used.
_BAND_PIXELS, _OVERLAP_PX, _MULTIPLE_PX = 2_000_000, 128, 32
# This many lines, cut to this many ems, decide which way is up.
_SAMPLE_LINES, _SAMPLE_EMS = 6, 10
_SURELY_UPRIGHT, _MIN_TURNED, _MIN_LEAD = 0.8, 0.45, 0.15


@dataclass(frozen=True)
class Detection:
    lines: list[FoundLine]
    rules: list[np.ndarray]


def detect(page: Image.Image, weights: Weights) -> Detection:
    area = page.width * page.height
    scale = min(1.5, math.sqrt(_FIRST_PIXELS / area))
    lines = find_lines(cells := _cells(page, scale, weights), scale)
    for _ in range(2):
        if lines and not _GOOD_EM_PX[0] <= body_em(lines) * scale <= _GOOD_EM_PX[1]:
            scale = min(_BEST_EM_PX / body_em(lines), math.sqrt(_MAX_PIXELS / area))
            lines = find_lines(cells := _cells(page, scale, weights), scale)
    small = scale * _HEADLINE_SCALE
    headlines = [
        line for line in find_lines(_cells(page, small, weights), small) if line.em * small > _MIN_HEADLINE_EM_PX
    ]
    return Detection([line for line in lines if line.em * scale < _MAX_EM_PX] + headlines, find_rules(cells, scale))


def _cells(page: Image.Image, scale: float, weights: Weights) -> np.ndarray:
    width, height = (max(1, int(side * scale)) for side in page.size)
    whole = (0, 0, min(page.width, width / scale), min(page.height, height / scale))
    grey = np.asarray(page.resize((width, height), Image.Resampling.BILINEAR, whole, reducing_gap=2))
    grey = np.pad(grey, [(0, -side % _MULTIPLE_PX) for side in grey.shape], constant_values=np.median(grey[::8, ::8]))
    cells = np.empty((CHANNELS, len(grey) // CELL_PX, grey.shape[1] // CELL_PX), np.float32)
    rows = max(2 * _OVERLAP_PX, _BAND_PIXELS // grey.shape[1] // _MULTIPLE_PX * _MULTIPLE_PX)
    for top in range(0, len(grey), rows):
        start = max(0, top - _OVERLAP_PX)
        band = weights.detector(grey[None, start : top + rows + _OVERLAP_PX].astype(np.float32))[0][0]
        cells[:, top // CELL_PX : (top + rows) // CELL_PX] = band[:, (top - start) // CELL_PX :][:, : rows // CELL_PX]
    return cells


def quarter_turns(pyramid: Pyramid, lines: list[FoundLine], weights: Weights) -> int:
    """Return how many quarter turns anticlockwise make the page upright. A page that is in doubt is not turned."""
    sample = sorted(lines, key=lambda line: -line.length / line.em)[: 4 * _SAMPLE_LINES]
    sample = sample[:: math.ceil(len(sample) / _SAMPLE_LINES) or 1]
    strips = [pyramid.strip(line, _SAMPLE_EMS) for line in sample]
    pictures = [strip.T if line.vertical else strip for strip, line in zip(strips, sample, strict=True)]

    def legibility(turns: int) -> float:
        turned = [np.rot90(picture, turns) for picture in pictures]
        vertical = [line.vertical != turns % 2 for line in sample]
        read = read_strips(
            [picture if len(picture) == STRIP_PX else picture.T for picture in turned], vertical, weights
        )
        # Latin may run down a vertical line, so it says less about which way is up.
        sure = sum(float((each.probabilities * each.lengths.clip(max=1) ** 2).sum()) for each in read)
        return sure / (1 + sum(float((each.lengths.clip(max=1) ** 2).sum()) for each in read))

    if not sample or (upright := legibility(0)) > _SURELY_UPRIGHT:
        return 0
    best, turns = max((legibility(turns), turns) for turns in (1, 2, 3))
    return turns if best > max(_MIN_TURNED, upright + _MIN_LEAD) else 0
