"""The verification of every page. Its pixels and boxes must prove that the image shows the label and nothing else."""

from itertools import pairwise

import cv2
import numpy as np

from jdococr.synth.layout.boxes import Boxes, LineBoxes, bounds_of, whole_pixels
from jdococr.synth.layout.style import Style

# A pixel that is darker than this is ink. The rule between columns is lighter.
_INK_THRESHOLD = 200
# A glyph may reach this far out of its em square, as descenders, accents and brush strokes do.
OVERHANG_EM = 0.35


class RenderError(Exception):
    """The picture does not show what the label says."""


def verify_page(text_pixels: np.ndarray, boxes: Boxes, label: str, style: Style) -> None:
    """Raise `RenderError` unless the page shows the label. `text_pixels` is the page without pictures or noise."""
    verify_ink(text_pixels, boxes, label)
    _require_columns_in_order(boxes, style)


def verify_ink(text_pixels: np.ndarray, boxes: Boxes, label: str) -> None:
    """Run every check except that of the order of the lines."""
    if "".join(boxes.characters) != "".join(label.split()):
        raise RenderError("the rendered characters are not those of the label")
    require_inside(text_pixels, boxes)
    bounds, lines = bounds_of(boxes.character_corners), boxes.line_bounds()
    ink = (text_pixels < _INK_THRESHOLD).view(np.uint8)
    inked = _count_ink(ink, whole_pixels(bounds)) > 0
    # An underscore lies wholly below its square.
    _require(inked | np.isin(boxes.characters, ["_", "＿", "‾", "￣"]), boxes, "is missing")
    if ink[[0, -1]].any() or ink[:, [0, -1]].any():
        raise RenderError("ink is clipped by the edge of the page")
    areas = np.concatenate([lines, bounds_of(boxes.figure_corners)])
    overlap = np.minimum(areas[:, None, 2:], areas[:, 2:]) - np.maximum(areas[:, None, :2], areas[:, :2])
    if np.triu((overlap > 1).all(axis=2), 1).any():
        raise RenderError("a line is covered by another, or by a figure")
    _require_characters_in_order(boxes, bounds)
    for left, top, right, bottom in line_areas(boxes):
        ink[top:bottom, left:right] = 0
    if ink.any():
        raise RenderError("there is ink that no character accounts for")


def require_line_order(boxes: Boxes) -> None:
    """Check that each line of a frame is further across than the previous one, or in a later column or table cell."""
    lines = boxes.line_bounds()
    for index, (previous, line) in enumerate(pairwise(boxes.lines)):
        before, after = _to_reading_axes(lines[index : index + 2], line.block.vertical)
        if previous.block.frame == line.block.frame and after[1] <= before[1] + 1 and after[0] < before[2] - 1:
            raise _out_of_order(boxes, line)


def require_no_strikethrough(other_ink: np.ndarray, boxes: Boxes) -> None:
    """Check that no rule, bar or ruby runs through a character. A tint behind it is too light to count."""
    bounds = bounds_of(boxes.character_corners)
    cores = whole_pixels(bounds, -0.3 * (bounds[:, 2:] - bounds[:, :2]))
    _require(_count_ink((other_ink > 255 - _INK_THRESHOLD).view(np.uint8), cores) == 0, boxes, "is struck through")


def require_inside(pixels: np.ndarray, boxes: Boxes) -> None:
    characters, figures = (
        ((corners >= 0) & (corners <= pixels.shape[1::-1])).all(axis=(1, 2))
        for corners in (boxes.character_corners, boxes.figure_corners)
    )
    _require(np.asarray(characters), boxes, "is outside the page")
    if not figures.all():
        raise RenderError("a figure is outside the page")


def line_areas(boxes: Boxes) -> np.ndarray:
    """Return the area that each line's ink may touch."""
    margins = np.reshape([OVERHANG_EM * line.block.font_px for line in boxes.lines], (-1, 1))
    return whole_pixels(boxes.line_bounds(), margins).clip(0)


def _count_ink(ink: np.ndarray, areas: np.ndarray) -> np.ndarray:
    integral, (x0, y0, x1, y1) = cv2.integral(ink), areas.T
    return integral[y1, x1] - integral[y0, x1] - integral[y1, x0] + integral[y0, x0]


def _require(passed: np.ndarray, boxes: Boxes, error: str) -> None:
    if not passed.all():
        raise RenderError(f"{boxes.characters[int(passed.argmin())]} {error}")


def _out_of_order(boxes: Boxes, line: LineBoxes) -> RenderError:
    return RenderError(f"the line that starts with {boxes.characters[line.start]} is out of reading order")


def _require_characters_in_order(boxes: Boxes, bounds: np.ndarray) -> None:
    for line in boxes.lines:
        cells = _to_reading_axes(bounds[line.start : line.end], line.block.vertical)
        # Upright digits share a square, and are read across it from the left.
        beside = (cells[1:, 0] == cells[:-1, 0]) & (cells[1:, 1] < cells[:-1, 1])
        if not (beside | (cells[1:, 0] + cells[1:, 2] > 2 * cells[:-1, 2] - 1)).all():
            raise _out_of_order(boxes, line)


def _require_columns_in_order(boxes: Boxes, style: Style) -> None:
    lines = boxes.line_bounds()
    positions = _to_reading_axes(lines, style.vertical)
    pitch = (style.extent_px - 2 * style.padding_px + style.gap_px) / style.columns
    columns = (positions[:, 0] - style.padding_px + style.gap_px / 2) // pitch
    reached = np.maximum.accumulate(positions[:, 3])
    min_across = -np.inf
    for index, (previous, line) in enumerate(pairwise(boxes.lines), 1):
        if line.block.vertical != style.vertical and line.block is previous.block:
            in_order = lines[index, 1] > lines[index - 1, 1]
        elif line.block is not previous.block and (line.block.spans or previous.block.spans):
            # A block that spans the columns must lie after all earlier text, and before all later text.
            min_across = reached[index - 1]
            in_order = True
        elif line.block.spans or columns[index] == columns[index - 1]:
            in_order = positions[index, 1] > positions[index - 1, 1]
        else:
            in_order = columns[index] > columns[index - 1]
        if not in_order or positions[index, 1] < min_across - 1:
            raise _out_of_order(boxes, line)


def _to_reading_axes(bounds: np.ndarray, vertical: bool) -> np.ndarray:
    """Rotate the bounds so that characters advance along x, and lines along y."""
    return bounds[:, [1, 2, 3, 0]] * (1, -1, 1, -1) if vertical else bounds
