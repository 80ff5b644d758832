"""The check that every page passes: from its pixels and boxes, the picture shows the label and nothing else."""

from itertools import pairwise

import cv2
import numpy as np

from jdococr.synth.layout.boxes import Boxes, LineBoxes, bounds_of, whole_pixels
from jdococr.synth.layout.style import Style

# Darker than this is ink. A rule between columns is lighter.
_INK = 200
# How far a glyph may reach out of its em square: descenders, accents and brush strokes do.
OVERHANG_EM = 0.35


class RenderError(Exception):
    """The picture does not show what the label says."""


def prove(text_pixels: np.ndarray, boxes: Boxes, label: str, style: Style) -> None:
    """`text_pixels` is the clean page before its pictures are pasted."""
    prove_ink(text_pixels, boxes, label)
    _require_columns_in_order(boxes, style)


def prove_ink(text_pixels: np.ndarray, boxes: Boxes, label: str) -> None:
    """All but the order of the lines."""
    if "".join(boxes.characters) != "".join(label.split()):
        raise RenderError("the characters that were set are not those of the label")
    require_inside(text_pixels, boxes)
    bounds, lines = bounds_of(boxes.character_corners), boxes.line_bounds()
    ink = (text_pixels < _INK).view(np.uint8)
    inked = _ink_in(ink, whole_pixels(bounds)) > 0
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


def require_lines_follow(boxes: Boxes) -> None:
    """Within a frame, a line is further across than the last, or starts past its end in another column or cell."""
    lines = boxes.line_bounds()
    for index, (last, line) in enumerate(pairwise(boxes.lines)):
        before, after = _as_read(lines[index : index + 2], line.block.vertical)
        if last.block.frame == line.block.frame and after[1] <= before[1] + 1 and after[0] < before[2] - 1:
            raise RenderError(f"the line that starts with {boxes.characters[line.start]} is out of reading order")


def require_clear_of(other_ink: np.ndarray, boxes: Boxes) -> None:
    """No rule, bar or ruby may run through a character. A tint behind it is too light to count."""
    bounds = bounds_of(boxes.character_corners)
    cores = whole_pixels(bounds, -0.3 * (bounds[:, 2:] - bounds[:, :2]))
    _require(_ink_in((other_ink > 255 - _INK).view(np.uint8), cores) == 0, boxes, "is struck through")


def require_inside(pixels: np.ndarray, boxes: Boxes) -> None:
    size = pixels.shape[1::-1]
    inside = [
        ((corners >= 0) & (corners <= size)).all(axis=(1, 2))
        for corners in (boxes.character_corners, boxes.figure_corners)
    ]
    _require(np.asarray(inside[0]), boxes, "is outside the page")
    if not inside[1].all():
        raise RenderError("a figure is outside the page")


def line_areas(boxes: Boxes) -> np.ndarray:
    """All that each line's ink may touch."""
    margins = np.reshape([OVERHANG_EM * line.block.font_px for line in boxes.lines], (-1, 1))
    return whole_pixels(boxes.line_bounds(), margins).clip(0)


def _ink_in(ink: np.ndarray, areas: np.ndarray) -> np.ndarray:
    total, (x0, y0, x1, y1) = cv2.integral(ink), areas.T
    return total[y1, x1] - total[y0, x1] - total[y1, x0] + total[y0, x0]


def _require(sound: np.ndarray, boxes: Boxes, error: str) -> None:
    if not sound.all():
        raise RenderError(f"{boxes.characters[int(sound.argmin())]} {error}")


def _require_characters_in_order(boxes: Boxes, bounds: np.ndarray) -> None:
    for line in boxes.lines:
        own = _as_read(bounds[line.start : line.end], line.block.vertical)
        # Upright digits share a square, and are read across it from the left.
        beside = (own[1:, 0] == own[:-1, 0]) & (own[1:, 1] < own[:-1, 1])
        if not (beside | (own[1:, 0] + own[1:, 2] > 2 * own[:-1, 2] - 1)).all():
            raise RenderError(f"the line that starts with {boxes.characters[line.start]} is out of reading order")


def _require_columns_in_order(boxes: Boxes, style: Style) -> None:
    lines = boxes.line_bounds()
    places = _as_read(lines, style.vertical)
    pitch = (style.extent_px - 2 * style.padding_px + style.gap_px) / style.columns
    columns = (places[:, 0] - style.padding_px + style.gap_px / 2) // pitch
    reached = np.maximum.accumulate(places[:, 3])
    floor = -np.inf
    for index, (last, line) in enumerate(pairwise(boxes.lines), 1):
        if _is_turned(line, style) and line.block is last.block:
            in_order = lines[index, 1] > lines[index - 1, 1]
        elif line.block is not last.block and (line.block.spans or last.block.spans):
            # What spans the columns comes after all that is before it, and before all that follows.
            floor = reached[index - 1]
            in_order = True
        else:
            further = places[index, 1] > places[index - 1, 1]
            in_order = (
                further
                if line.block.spans or columns[index] == columns[index - 1]
                else columns[index] > columns[index - 1]
            )
        if not in_order or places[index, 1] < floor - 1:
            raise RenderError(f"the line that starts with {boxes.characters[line.start]} is out of reading order")


def _is_turned(line: LineBoxes, style: Style) -> bool:
    return line.block.vertical != style.vertical


def _as_read(bounds: np.ndarray, vertical: bool) -> np.ndarray:
    """Turned so that characters advance along x and lines along y."""
    return bounds[:, [1, 2, 3, 0]] * (1, -1, 1, -1) if vertical else bounds
