"""The positions of characters, lines and figures. They are stored as corners, so that they can follow a warp."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from jdococr.runtime.files import Row
from jdococr.synth.layout.markup import TextBlock, characters_of


@dataclass(frozen=True)
class LineBoxes:
    block: TextBlock
    # The line's characters are `Boxes.characters[start:end]`.
    start: int
    end: int


@dataclass(frozen=True)
class Boxes:
    characters: tuple[str, ...]
    lines: tuple[LineBoxes, ...]
    # Each character and each figure has four corners, clockwise from the top left.
    character_corners: np.ndarray
    figure_corners: np.ndarray

    @classmethod
    def from_cells(cls, blocks: Sequence[TextBlock], cells: np.ndarray, pictures: np.ndarray) -> "Boxes":
        characters: list[str] = []
        rectangles, lines, cell_bounds = [], [], iter(cells.tolist())
        for block in blocks:
            starts, last = [], None
            for cell, (x0, y0, x1, y1) in zip(block.cells, cell_bounds, strict=False):
                along, across = (y0, (x0 + x1) / 2) if block.vertical else (x0, (y0 + y1) / 2)
                if last is None or abs(across - last[1]) > block.font_px / 2 or along < last[0] - block.font_px:
                    starts.append(len(characters))
                last = along, across
                parts = characters_of(cell)  # Upright digits share one square.
                width = (x1 - x0) / len(parts)
                rectangles += [(x0 + width * n, y0, x0 + width * (n + 1), y1) for n in range(len(parts))]
                characters += parts
            lines += [LineBoxes(block, *ends) for ends in pairwise([*starts, len(characters)])]
        return cls(tuple(characters), tuple(lines), corners_of(np.reshape(rectangles, (-1, 4))), corners_of(pictures))

    def warped(self, transform: Callable[[np.ndarray], np.ndarray]) -> "Boxes":
        """Return the boxes after `transform`, which maps an array of (x, y) rows to their new positions."""
        corners = np.concatenate([self.character_corners, self.figure_corners])
        moved = transform(corners.reshape(-1, 2)).reshape(-1, 4, 2) if len(corners) else corners
        count = len(self.characters)
        return replace(self, character_corners=moved[:count], figure_corners=moved[count:])

    def without(self, figures: bool, captions: bool) -> "Boxes":
        kept: list[int] = []
        lines = []
        for line in self.lines:
            if not (captions and line.block.role == "caption"):
                lines.append(LineBoxes(line.block, len(kept), len(kept) + line.end - line.start))
                kept += range(line.start, line.end)
        characters = tuple(self.characters[index] for index in kept)
        figure_corners = self.figure_corners[:0] if figures else self.figure_corners
        return Boxes(characters, tuple(lines), self.character_corners[kept], figure_corners)

    def line_bounds(self) -> np.ndarray:
        bounds, starts = bounds_of(self.character_corners), [line.start for line in self.lines]
        if not starts:
            return bounds
        return np.hstack([np.minimum.reduceat(bounds[:, :2], starts), np.maximum.reduceat(bounds[:, 2:], starts)])

    def record(self) -> Row:
        """Return the fields for boxes.jsonl. Each box is axis-aligned, as x0, y0, x1, y1 in whole pixels."""
        characters = whole_pixels(bounds_of(self.character_corners)).tolist()
        figures = whole_pixels(bounds_of(self.figure_corners)).tolist()
        lines = [
            {
                "role": line.block.role,
                "is_vertical": line.block.vertical,
                "frame": line.block.frame,
                "font": line.block.font,
                "bbox": bbox,
                "characters": self.characters[line.start : line.end],
                "character_boxes": characters[line.start : line.end],
            }
            for line, bbox in zip(self.lines, whole_pixels(self.line_bounds()).tolist(), strict=True)
        ]
        return {"lines": lines, "figures": [{"bbox": bbox} for bbox in figures]}


def corners_of(bounds: np.ndarray) -> np.ndarray:
    return bounds[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2)


def bounds_of(corners: np.ndarray) -> np.ndarray:
    return np.hstack([corners.min(axis=1), corners.max(axis=1)])


def whole_pixels(bounds: np.ndarray, margin: float | np.ndarray = 0) -> np.ndarray:
    return np.hstack([np.floor(bounds[:, :2] - margin), np.ceil(bounds[:, 2:] + margin)]).astype(int)
