"""Writing a scan's label by the default transcription policy. The files give no reading order, so positions decide."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from jdococr.layout.boxes import Box
from jdococr.layout.margins import BOTTOM, LEFT, RIGHT, SIDES, TOP, find_margin_lines
from jdococr.layout.page import BODY, Item, Line, PageLayout, median_size, mostly_vertical, separator
from jdococr.layout.reading_order import in_reading_order
from jdococr.layout.tables import table_from_gaps
from jdococr.pages.ndl.lines import skew_of, split_spread, upright_lines, with_warichu_joined, without_ruby
from jdococr.pages.ndl.scan import AnnotatedLine, Scan, upright_box
from jdococr.pages.transcription import Policy

_POLICY = Policy()


class Label(NamedTuple):
    text: str
    is_vertical: bool
    # This is true if the body of each page has only one possible order.
    is_one_column: bool


def label_scan(scan: Scan) -> Label:
    if not (annotated := [line for line in scan.lines if line.text]):
        return Label("", False, True)
    pages = split_spread(annotated) if scan.may_be_spread else [annotated]
    parts = [_parts(page, scan) for page in pages]
    groups: list[list[Item]] = []
    for before, body, after in parts:
        groups += [*map(in_reading_order, before), in_reading_order(body), *map(in_reading_order, after)]
    text = _POLICY.label((BODY, paragraph) for group in groups for paragraph in _paragraphs(group))
    vertical = mostly_vertical(item for group in groups for item in group)
    return Label(text, vertical, all(_is_one_column(body, vertical) for _, body, _ in parts))


def _is_one_column(body: Sequence[Item], vertical: bool) -> bool:
    spans = sorted((item.box.turned(vertical) for item in body), key=lambda span: span.y0)
    are_lines = all(isinstance(item, Line) and item.vertical == vertical for item in body)
    return are_lines and all(a.overlap(b)[0] > 0 or a.overlap(b)[1] < 0 for a, b in pairwise(spans))


def _parts(annotated: Sequence[AnnotatedLine], scan: Scan) -> tuple[list[list[Line]], list[Item], list[list[Line]]]:
    """Return the groups of lines before a page's body, the body, and the groups after it."""
    skew = skew_of(annotated)
    lines = with_warichu_joined(upright_lines(annotated, skew))
    lines = [_tightened(line) for line in (lines if scan.has_roles else without_ruby(lines))]
    outside = [line for line in lines if line.role != BODY] if scan.has_roles else _furniture(lines)
    if not (body := [line for line in lines if line not in outside]):
        return [], [*lines], []
    frame = Box.around(line.box for line in body)
    sides = {side: [line for line in outside if _side(line.box, frame) == side] for side in SIDES}
    first, last = (RIGHT, LEFT) if mostly_vertical(body) else (LEFT, RIGHT)
    items = _with_tables(body, [upright_box(table, skew) for table in scan.tables])
    return _by_role(sides[TOP]) + _by_role(sides[first]), items, _by_role(sides[last]) + _by_role(sides[BOTTOM])


def _tightened(line: Line) -> Line:
    """Boxes are drawn with a border, which would close the narrow gap between two tiers."""
    along, across = 0.45 * min(line.size, line.span.width), line.size / 10
    x, y = (across, along) if line.vertical else (along, across)
    return replace(line, box=Box(line.box.x0 + x, line.box.y0 + y, line.box.x1 - x, line.box.y1 - y))


def _furniture(lines: Sequence[Line]) -> list[Line]:
    """Return the running heads and page numbers.

    A strip of list labels or prices at the lines' ends is neither, nor is a vertical line that starts at the very top.
    """
    frame, vertical = Box.around(line.box for line in lines), mostly_vertical(lines)
    moved = {replace(line, box=_relative(line.box, frame)): line for line in lines}
    found = list(find_margin_lines(PageLayout(1, frame.width, frame.height, list(moved)), median_size(lines)))
    furniture = []
    for side in SIDES:
        strip = [moved[entry.line] for entry in found if entry.side == side]
        if (side in (LEFT, RIGHT)) == vertical:
            is_furniture = not vertical or all(line.box.y0 > frame.y0 + line.size / 2 for line in strip)
        else:
            is_furniture = len(strip) == 1 or any(line.vertical != vertical for line in strip)
        furniture += strip if is_furniture else []
    return furniture


def _relative(box: Box, frame: Box) -> Box:
    return Box(box.x0 - frame.x0, box.y0 - frame.y0, box.x1 - frame.x0, box.y1 - frame.y0)


def _side(box: Box, body: Box) -> int:
    x, y = box.centre
    return TOP if y < body.y0 else BOTTOM if y > body.y1 else LEFT if x < body.centre[0] else RIGHT


def _by_role(lines: Sequence[Line]) -> list[list[Line]]:
    """Keep a running head apart from the head notes under it."""
    roles = dict.fromkeys(line.role for line in sorted(lines, key=lambda line: line.box.y0))
    return [[line for line in lines if line.role == role] for role in roles]


def _with_tables(lines: Sequence[Line], boxes: Sequence[Box]) -> list[Item]:
    tables: list[Item] = []
    for box in boxes:
        inside = [line for line in lines if box.contains(*line.box.centre)]
        if table := table_from_gaps(inside, box):
            tables.append(table)
            lines = [line for line in lines if line not in inside]
    return [*lines, *tables]


def _paragraphs(items: Sequence[Item]) -> Iterator[str]:
    text, last = "", None
    for item in items:
        if isinstance(item, Line) and isinstance(last, Line) and _wraps(last, item):
            text += separator(text, item.text) + item.text
        else:
            yield text
            text = item.text if isinstance(item, Line) else _POLICY.table(item.rows)
        last = item
    yield text


def _wraps(last: Line, line: Line) -> bool:
    """A line that fills its column goes on in the next, unless it ends before an indent.

    A gap near the break shows a row of cells, or the label of a new item.
    """
    is_full = last.room < 1.2 * last.size and last.span.width > 6 * last.size
    is_alike = last.vertical == line.vertical and 0.7 < last.size / line.size < 1.4
    ends = last.text[-1] in "。」" and abs(line.indent - last.indent) > 0.5 * line.size
    return is_full and is_alike and not ends and "　" not in last.text[-8:] + line.text[:5]
