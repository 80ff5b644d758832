"""Putting a page's parts in reading order, and declining the page if that order is not certain."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from rapidfuzz.distance import Indel

from jdococr.label.reasons import Declined
from jdococr.layout.figure_text import CAPTION_START, REMARK_START
from jdococr.layout.glyphs import Glyph
from jdococr.layout.margins import BOTTOM, LEFT, MARGIN, RIGHT, TOP, distances, find_margin_lines, group_zones
from jdococr.layout.page import Box, Item, Line, PageLayout, Table, median_size, mostly_vertical
from jdococr.layout.reading_order import in_reading_order

_NUMBER = re.compile(r"\W*(\d+|[ivx]+)\W*")
# A gap of more than this many ems within a line may be a gutter.
_WIDE_GAP = 0.8
# A shorter piece, such as a price or a page number, is not a column.
_MIN_COLUMN_CHARACTERS = 5
# This share of the page's height from its top or bottom lies outside any text area.
_EDGE = 0.055
# In the file, a character is fewer than this many places after the one before it. Ruby may come between them.
_MAX_STEP = 10


def find_furniture(layout: PageLayout, vertical: bool) -> tuple[list[Line], list[Line], list[Item]]:
    """Return the running heads, tabs and page numbers that come before the text, those after it, and the text.

    On a single page, a running head looks like a first line that stands apart. The order is the same either way, so a
    line counts only if it is smaller than the text, runs in the other direction or is just a number.
    """
    size, sides, reached = median_size(layout.lines), defaultdict[int, list[Line]](list), set[int]()
    # The zones of each side come from its edge inwards. Nothing further in than a line of the text is furniture.
    for zone in group_zones(list(find_margin_lines(layout, size)), size):
        lines, side = [entry.line for entry in zone], zone[0].side
        text = "".join(line.text for line in lines)
        is_number, is_small = bool(_NUMBER.fullmatch(text)), all(line.size < 0.95 * size for line in lines)
        if is_number and lines[0].box.y0 > (1 - MARGIN / 2) * layout.height:  # A corner counts as the bottom.
            side = BOTTOM
        if (side in (LEFT, RIGHT)) != vertical:
            is_furniture = is_number or (is_small and len(text) == 1) or any(x.vertical != vertical for x in lines)
        else:
            numbers = [line for line in lines if _NUMBER.fullmatch(line.text) and not vertical]
            is_head = all(line.size < 0.95 * size for line in lines if line not in numbers)
            is_furniture = "。" not in text and side not in reached and (is_head or (is_number and not vertical))
        sides[side] += lines if is_furniture else []
        reached |= set() if is_furniture else {side}
    # A side tab comes between the text and the head or foot, so with a tab it matters which lines those are.
    for side in (TOP, BOTTOM) if any(sides[side] for side in (LEFT, RIGHT)) and not vertical else ():
        depths = {line: distances(line.box, layout, side)[1] / layout.height for line in layout.lines}
        edge = (line for line in layout.lines if not line.vertical and "。" not in line.text)
        sides[side] = [
            line
            for line in edge
            if depths[line] < (2 * _EDGE if line in sides[side] else _EDGE) and not REMARK_START.match(line.text)
        ]
    # A tab's number may be larger than its words, and so stand in a zone of its own.
    for tab in filter(None, (sides[LEFT], sides[RIGHT]) if not vertical else ()):
        strip, taken = Box.around(line.box for line in tab), [line for own in sides.values() for line in own]
        short = (line for line in layout.lines if len(line.text) <= 3 and line not in taken)
        tab += [line for line in short if line.box.overlap(strip)[0] > 0]
    middle, is_landscape = layout.width / 2, layout.width > layout.height
    has_centre_gap = is_landscape and not any(item.box.x0 < middle < item.box.x1 for item in layout.items)
    if has_centre_gap and any(sides.values()) and len({item.box.x0 < middle for item in layout.items}) > 1:
        raise Declined("order", "it may be two pages side by side")
    if any(len({line.vertical for line in lines if len(line.text) > 1}) > 1 for lines in sides.values()):
        raise Declined("order", "what stands at its edge runs both ways")
    first, last = (RIGHT, LEFT) if vertical else (LEFT, RIGHT)
    before, after = ([x for side in pair for x in _in_order(sides[side])] for pair in ((TOP, first), (last, BOTTOM)))
    return before, after, [item for item in layout.items if not any(item in lines for lines in sides.values())]


def _in_order(lines: list[Line]) -> list[Line]:
    """Order what stands at one edge. A single character has the direction of the others."""
    vertical = mostly_vertical([line for line in lines if len(line.text) > 1] or lines)
    return [item for item in in_reading_order([replace(x, vertical=vertical) for x in lines]) if isinstance(item, Line)]


def in_certain_order(body: Sequence[Item], layout: PageLayout, vertical: bool) -> list[Item]:
    """Order the items, or decline the page."""
    ordered = in_reading_order(body, rules=layout.rules)
    orders = [glyph.order or 0 for item in ordered if isinstance(item, Line) for glyph in item.glyphs]
    # Text that is read across its lines would jump about in the file.
    if sum(not 0 < later - earlier < _MAX_STEP for earlier, later in pairwise(orders)) > 0.3 * len(orders) + 2:
        raise Declined("order", "the file draws its characters in another direction")
    if any(_has_lines_between(item) for item in ordered if isinstance(item, Line)):
        raise Declined("order", "the file draws a line in separate parts")
    if any(_interrupts(last, item) for last, item in pairwise(ordered)):
        raise Declined("order", "a sentence flows round a figure")
    for start, end in _doubtful_bands(ordered, body, vertical):
        spans = ((item, item.box.turned(vertical)) for item in ordered)
        _require_file_order([item for item, span in spans if span.y1 > start and span.y0 < end], body)
    return ordered


def require_table_order(table: Table, glyphs: Sequence[Glyph]) -> None:
    """Decline the page if a table of long texts is drawn in another order. It may be columns in a frame."""
    cells = [cell for row in table.rows for cell in row if cell]
    if sum(map(len, cells)) > 2 * _MIN_COLUMN_CHARACTERS * len(cells):
        drawn = "".join(glyph.text for glyph in glyphs if table.box.contains(*glyph.box.centre))
        if Indel.normalized_similarity(drawn, "".join("".join(cells).split())) < 0.8:
            raise Declined("order", "the file's order and a table's differ")


def _interrupts(last: Item, item: Item) -> bool:
    """Return whether a caption beside the text comes in the middle of a sentence."""
    if not (isinstance(last, Line) and isinstance(item, Line) and CAPTION_START.match(item.text)):
        return False
    return item.span.y0 < last.span.y0 and last.room < last.size < last.span.width / 8 and last.text[-1] not in "。．）"


def _has_lines_between(line: Line) -> bool:
    """Return whether the file has other lines between two long parts of this one. They may be two columns' lines."""
    orders, part = [glyph.order or 0 for glyph in line.glyphs], _MIN_COLUMN_CHARACTERS
    windows = (orders[start : start + 2 * part] for start in range(len(orders) - 2 * part + 1))
    jumps = (w for w in windows if abs(w[part] - w[part - 1]) > 4 * _MAX_STEP)
    return any(all(abs(b - a) < _MAX_STEP for half in (w[:part], w[part:]) for a, b in pairwise(half)) for w in jumps)


def _doubtful_bands(ordered: Sequence[Item], pieces: Sequence[Item], vertical: bool) -> Iterator[tuple[float, float]]:
    """Yield the start and end of each strip across the page in which more than one order is possible.

    These have text side by side, text of the other direction, or lines that follow each other with wide gaps.
    """
    spans = [item.box.turned(vertical) for item in ordered]
    has_gap = [isinstance(item, Line) and _has_wide_gap(item, pieces) for item in ordered]
    for index, (last, span) in enumerate(pairwise(spans), 1):
        is_beside = last.overlap(span)[1] > 0.3 * min(last.height, span.height) or span.y0 < last.y0
        if is_beside or (has_gap[index] and any(has_gap[max(0, index - 3) : index])):
            yield min(span.y0, last.y0), max(other.y1 for other in spans[: index + 1])
    yield from ((span.y0, span.y1) for item, span in zip(ordered, spans, strict=True) if item.vertical != vertical)


def _has_wide_gap(line: Line, pieces: Sequence[Item]) -> bool:
    parts = (piece for piece in pieces if isinstance(piece, Line) and line.box.contains(*piece.box.centre))
    long = sorted((part for part in parts if len(part.text) >= _MIN_COLUMN_CHARACTERS), key=lambda part: part.span.x0)
    return any(b.span.x0 - a.span.x1 > _WIDE_GAP * line.size for a, b in pairwise(long))


def _require_file_order(ordered: Sequence[Item], pieces: Sequence[Item]) -> None:
    """Decline the page unless the file draws its text in the same order. A list's numbers may be drawn at any time."""
    positions = []
    for item in ordered:
        parts = [p for p in pieces if item.box.contains(*p.box.centre)] if isinstance(item, Line) else [item]
        for index, piece in enumerate(sorted(parts, key=lambda piece: piece.box.turned(item.vertical).x0)):
            is_label = not index and len(parts) > 1 and isinstance(piece, Line) and _NUMBER.fullmatch(piece.text)
            if piece.order is not None and not is_label:
                positions.append(piece.order)
    if any(later < earlier for earlier, later in pairwise(positions)):
        raise Declined("order", "the file's order and the layout's differ")
