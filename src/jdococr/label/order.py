"""A page's parts in reading order, where that order is certain."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from jdococr.label.reasons import Declined
from jdococr.layout.edges import BOTTOM, LEFT, MARGIN, RIGHT, TOP, outliers_of, zones_of
from jdococr.layout.flow import in_reading_order
from jdococr.layout.grids import are_within
from jdococr.layout.page import (
    Box,
    Item,
    Line,
    PageLayout,
    usual_size,
)

_NUMBER = re.compile(r"\W*(\d+|[ivx]+)\W*")
# In ems. Within a line, a wider gap may be a gutter.
_WIDE_GAP = 0.8
# A shorter piece, such as a price or a page number, is no column.
_TELLING_CHARACTERS = 5


def furniture(layout: PageLayout, vertical: bool) -> tuple[list[Line], list[Line]]:
    """What stands apart at the edges, and comes before or after the text.

    One page cannot tell a running head from a first line that stands apart. Both come first, so the order is the
    same, and only what is smaller than the text, runs across it or is just a number is taken for one.
    """
    size, sides = usual_size(layout.lines), defaultdict[int, list[Line]](list)
    for zone in zones_of(list(outliers_of(layout, size)), size):
        lines, side = [one.line for one in zone], zone[0].side
        text = "".join(line.text for line in lines)
        is_number, is_small = bool(_NUMBER.fullmatch(text)), all(line.size < 0.95 * size for line in lines)
        if is_number and lines[0].box.y0 > (1 - MARGIN / 2) * layout.height:  # in a corner, it is at the foot
            side = BOTTOM
        if (side in (LEFT, RIGHT)) != vertical:
            apart = is_number or (is_small and len(text) == 1) or any(line.vertical != vertical for line in lines)
        else:
            apart = "。" not in text and (is_small or (is_number and not vertical))
        sides[side] += lines if apart else []
    middle = layout.width / 2
    is_parted = layout.width > layout.height and not any(item.box.x0 < middle < item.box.x1 for item in layout.items)
    if is_parted and any(sides.values()) and len({item.box.x0 < middle for item in layout.items}) > 1:
        raise Declined("order", "it may be two pages side by side")
    if any(len({line.vertical for line in lines}) > 1 for lines in sides.values()):
        raise Declined("order", "what stands at its edge runs both ways")
    first, last = (RIGHT, LEFT) if vertical else (LEFT, RIGHT)
    return [*sides[TOP], *sides[first]], [*sides[last], *sides[BOTTOM]]


def in_certain_order(body: Sequence[Item], vertical: bool, centres: np.ndarray) -> list[Item]:
    """`centres` are those of the page's glyphs, in the file's order."""
    ordered = in_reading_order(body)
    if not _is_one_column(ordered, body, vertical):
        _require_as_in_file(ordered, body, centres)
    return ordered


def _is_one_column(ordered: Sequence[Item], pieces: Sequence[Item], vertical: bool) -> bool:
    """Each line lies wholly past the last, and few have a gap in them. There is then no other way to read it."""
    spans = [item.box.turned(vertical) for item in ordered]
    if any(item.vertical != vertical for item in ordered):
        return False
    if any(
        last.common(span)[1] > 0.3 * min(last.height, span.height) or span.y0 < last.y0
        for last, span in pairwise(spans)
    ):
        return False
    parted = 0
    for line in (item for item in ordered if isinstance(item, Line)):
        own = sorted(
            (p for p in pieces if isinstance(p, Line) and line.box.holds(*p.box.centre)), key=lambda p: p.span.x0
        )
        long = [piece for piece in own if len(piece.text) >= _TELLING_CHARACTERS]
        parted += any(b.span.x0 - a.span.x1 > _WIDE_GAP * line.size for a, b in pairwise(long))
    return parted < 2


def _require_as_in_file(ordered: Sequence[Item], pieces: Sequence[Item], centres: np.ndarray) -> None:
    """The file's own order is a second witness. The number of a list's item is often drawn apart from its line."""
    places = []
    for item in ordered:
        own = [p for p in pieces if item.box.holds(*p.box.centre)] if isinstance(item, Line) else [item]
        for number, piece in enumerate(sorted(own, key=lambda piece: piece.box.turned(item.vertical).x0)):
            is_label = not number and len(own) > 1 and isinstance(piece, Line) and _NUMBER.fullmatch(piece.text)
            if len(inside := within(centres, piece.box)) and not is_label:
                places.append(float(np.median(inside)))
    if any(later < earlier for earlier, later in pairwise(places)):
        raise Declined("order", "the file's order and the layout's differ")


def within(centres: np.ndarray, box: Box) -> np.ndarray:
    return np.flatnonzero(are_within(centres, box))
