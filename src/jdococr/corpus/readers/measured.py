"""What the readers of OCR engines share."""

import math
from collections.abc import Iterable, Sequence
from itertools import groupby

from jdococr.layout.page import WIDE, Box, Line, PageLayout, joined, mostly_vertical


def line_in(text: str, box: Box, corners: Sequence[tuple[float, float]] = ()) -> Line:
    """As in the paper, the size of its type is the short side of its polygon."""
    sides = (math.dist(*corners[:2]), math.dist(*corners[1:3])) if len(corners) == 4 else (box.width, box.height)
    vertical = len(text) > 1 and box.height > 1.3 * box.width and bool(WIDE.search(text))
    return Line(joined(text.split("\n")), box, min(sides) or 1, vertical)


def grid(cells: Iterable[tuple[int, int, str]]) -> list[list[str]]:
    """From each cell's row, column and text. A cell that spans others stands in the first."""
    texts = {(row, column): joined(text.split("\n")) for row, column, text in cells}
    rows, columns = (sorted({place[axis] for place in texts}) for axis in (0, 1))
    return [[texts.get((row, column), "") for column in columns] for row in rows] or [[""]]


def measure_columns(layout: PageLayout) -> None:
    """The engine has given the order. Lines that follow each other there, each under the last, are one column."""
    lines, column, columns = layout.lines, 0, []
    for line in lines:  # a line of one or two characters does not show which way it runs
        line.vertical = line.vertical or (
            len(line.text) < 3 and line.box.height >= 0.8 * line.box.width and mostly_vertical(lines)
        )
    for last, line in zip([None, *lines], lines, strict=False):
        follows = last and last.vertical == line.vertical and 0 < line.span.y0 - last.span.y0 < 3.5 * line.size
        column += not (last and follows and line.span.common(last.span)[0] > 0)
        columns.append(column)
    for _, group in groupby(zip(columns, lines, strict=True), lambda pair: pair[0]):
        own = [line for _, line in group]
        frame = Box.around(line.span for line in own)
        for line in own:
            # By itself, a line shows nothing of its column's end.
            line.indent, line.room = line.span.x0 - frame.x0, frame.x1 - line.span.x1 if len(own) > 1 else math.inf
