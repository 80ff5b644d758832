"""What the readers of OCR engines' output share."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

from jdococr.layout.boxes import Box
from jdococr.layout.page import CJK, Line, PageLayout, join_lines, mostly_vertical


def measured_line(text: str, box: Box, corners: Sequence[tuple[float, float]] = ()) -> Line:
    """Build a line. As in the paper, its font size is the short side of its polygon."""
    sides = (math.dist(*corners[:2]), math.dist(*corners[1:3])) if len(corners) == 4 else (box.width, box.height)
    vertical = len(text) > 1 and box.height > 1.3 * box.width and bool(CJK.search(text))
    return Line(join_lines(text.split("\n")), box, min(sides) or 1, vertical)


def table_rows(cells: Iterable[tuple[int, int, str]]) -> list[list[str]]:
    """Build a table's rows from each cell's row, column and text. A merged cell goes in its first position."""
    texts = {(row, column): join_lines(text.split("\n")) for row, column, text in cells}
    rows, columns = (sorted({position[axis] for position in texts}) for axis in (0, 1))
    return [[texts.get((row, column), "") for column in columns] for row in rows] or [[""]]


def measure_columns(layout: PageLayout) -> None:
    """Set each line's `indent` and `room`. A column is a sequence of the engine's lines, each under the last."""
    lines = layout.lines
    for line in lines:  # A line of one or two characters does not show its direction.
        if len(line.text) < 3 and line.box.height >= 0.8 * line.box.width and mostly_vertical(lines):
            line.vertical = True
    columns = [[line] for line in lines[:1]]
    for last, line in pairwise(lines):
        follows = last.vertical == line.vertical and 0 < line.span.y0 - last.span.y0 < 3.5 * line.size
        if not (follows and line.span.overlap(last.span)[0] > 0):
            columns.append([])
        columns[-1].append(line)
    for column in columns:
        frame = Box.around(line.span for line in column)
        for line in column:  # A single line does not show where its column ends.
            line.indent, line.room = line.span.x0 - frame.x0, frame.x1 - line.span.x1 if len(column) > 1 else math.inf
