"""Putting a page's parts in reading order, and declining the page if that order is not certain."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from jdococr.label.reasons import Declined
from jdococr.layout.margins import BOTTOM, LEFT, MARGIN, RIGHT, TOP, find_margin_lines, group_zones
from jdococr.layout.page import Item, Line, PageLayout, median_size
from jdococr.layout.reading_order import in_reading_order
from jdococr.layout.tables import indices_in

_NUMBER = re.compile(r"\W*(\d+|[ivx]+)\W*")
# A gap of more than this many ems within a line may be a gutter.
_WIDE_GAP = 0.8
# A shorter piece, such as a price or a page number, is not a column.
_MIN_COLUMN_CHARACTERS = 5


def find_furniture(layout: PageLayout, vertical: bool) -> tuple[list[Line], list[Line]]:
    """Return the running heads, tabs and page numbers that come before the text, and those that come after it.

    On a single page, a running head looks like a first line that stands apart. The order is the same either way, so a
    line counts only if it is smaller than the text, runs in the other direction or is just a number.
    """
    size, sides = median_size(layout.lines), defaultdict[int, list[Line]](list)
    for zone in group_zones(list(find_margin_lines(layout, size)), size):
        lines, side = [entry.line for entry in zone], zone[0].side
        text = "".join(line.text for line in lines)
        is_number, is_small = bool(_NUMBER.fullmatch(text)), all(line.size < 0.95 * size for line in lines)
        if is_number and lines[0].box.y0 > (1 - MARGIN / 2) * layout.height:  # A corner counts as the bottom.
            side = BOTTOM
        if (side in (LEFT, RIGHT)) != vertical:
            is_furniture = is_number or (is_small and len(text) == 1) or any(x.vertical != vertical for x in lines)
        else:
            is_furniture = "。" not in text and (is_small or (is_number and not vertical))
        sides[side] += lines if is_furniture else []
    middle, is_landscape = layout.width / 2, layout.width > layout.height
    has_centre_gap = is_landscape and not any(item.box.x0 < middle < item.box.x1 for item in layout.items)
    if has_centre_gap and any(sides.values()) and len({item.box.x0 < middle for item in layout.items}) > 1:
        raise Declined("order", "it may be two pages side by side")
    if any(len({line.vertical for line in lines}) > 1 for lines in sides.values()):
        raise Declined("order", "what stands at its edge runs both ways")
    first, last = (RIGHT, LEFT) if vertical else (LEFT, RIGHT)
    return [*sides[TOP], *sides[first]], [*sides[last], *sides[BOTTOM]]


def in_certain_order(body: Sequence[Item], vertical: bool, centres: np.ndarray) -> list[Item]:
    """Order the items, or decline the page. `centres` has the centre of each glyph, in the file's order."""
    ordered = in_reading_order(body)
    if not _is_one_column(ordered, body, vertical):
        _require_file_order(ordered, body, centres)
    return ordered


def _is_one_column(ordered: Sequence[Item], pieces: Sequence[Item], vertical: bool) -> bool:
    """Return whether each line follows the last and few have wide gaps, so that only one order is possible."""
    spans = [item.box.turned(vertical) for item in ordered]
    if any(item.vertical != vertical for item in ordered):
        return False
    if any(a.overlap(b)[1] > 0.3 * min(a.height, b.height) or b.y0 < a.y0 for a, b in pairwise(spans)):
        return False
    lines_with_gaps = 0
    for line in (item for item in ordered if isinstance(item, Line)):
        parts = (piece for piece in pieces if isinstance(piece, Line) and line.box.contains(*piece.box.centre))
        long = sorted((part for part in parts if len(part.text) >= _MIN_COLUMN_CHARACTERS), key=lambda p: p.span.x0)
        lines_with_gaps += any(b.span.x0 - a.span.x1 > _WIDE_GAP * line.size for a, b in pairwise(long))
    return lines_with_gaps < 2


def _require_file_order(ordered: Sequence[Item], pieces: Sequence[Item], centres: np.ndarray) -> None:
    """Decline the page unless the file draws its text in the same order. A list's numbers may be drawn at any time."""
    positions = []
    for item in ordered:
        parts = [p for p in pieces if item.box.contains(*p.box.centre)] if isinstance(item, Line) else [item]
        for index, piece in enumerate(sorted(parts, key=lambda piece: piece.box.turned(item.vertical).x0)):
            is_label = not index and len(parts) > 1 and isinstance(piece, Line) and _NUMBER.fullmatch(piece.text)
            if len(inside := indices_in(centres, piece.box)) and not is_label:
                positions.append(float(np.median(inside)))
    if any(later < earlier for earlier, later in pairwise(positions)):
        raise Declined("order", "the file's order and the layout's differ")
