"""Reading order: down each column or tier before the next, and what spans them where it stands."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from jdococr.layout.lines import spacing
from jdococr.layout.page import Box, Item, Line, Table, gaps, mostly_vertical, usual_size

# In ems. A narrower stack of lines is labels, page numbers or a table's column.
_GUTTER, _COLUMN = 0.8, 6
# Across all columns at once, such a gap ends them.
_BREAK = 2.6


@dataclass(eq=False)
class _Inset:
    """A figure or a box, with whatever text it keeps. The text around it flows past."""

    items: list[Item]


_Placed = tuple[Box, Item | _Inset]


def in_reading_order(items: Sequence[Item], insets: Sequence[Box] = ()) -> list[Item]:
    """Pieces of one line become one, and each line learns its place in its column."""
    if not items:
        return []
    vertical, size = mostly_vertical(items), usual_size(item for item in items if isinstance(item, Line))
    placed: list[_Placed] = []
    for box in insets:
        inside = [item for item in items if item.box.share_in(box) > 0.7]
        if not any(0.1 < item.box.share_in(box) <= 0.7 for item in items):
            placed.append((box.turned(vertical), _Inset(inside)))
            items = [item for item in items if item not in inside]
    return list(_order([*placed, *((item.box.turned(vertical), item) for item in items)], vertical, size))


def rows_of(placed: Sequence[_Placed]) -> list[list[_Placed]]:
    """Strips across the page that nothing crosses."""
    rows: list[list[_Placed]] = []
    reach = 0.0
    for box, item in sorted(placed, key=lambda pair: pair[0].y0):
        slack = 0.3 * min(box.height, item.size if isinstance(item, Line) else 1)
        if not rows or box.y0 + slack > reach:
            rows.append([])
            reach = box.y1
        rows[-1].append((box, item))
        reach = max(reach, box.y1)
    return rows


def _order(placed: list[_Placed], vertical: bool, size: float) -> Iterator[Item]:
    frame, rows, start = Box.around(box for box, _ in placed), rows_of(placed), 0
    known = None
    while start < len(rows):
        end, cut = _columns(rows, start, frame, size, known)
        known = cut or known
        if cut is None:
            # Columns may yet start a row or two later. In a long list, trying each row would take its length squared.
            end = start + 1 + (end - start) // 64 * 8
            for row in rows[start:end]:
                yield from _row(row, frame, vertical)
        else:
            group = [pair for row in rows[start:end] for pair in row]
            yield from _order([pair for pair in group if pair[0].x0 < cut], vertical, size)
            yield from _order([pair for pair in group if pair[0].x0 >= cut], vertical, size)
        start = end


def _columns(
    rows: list[list[_Placed]], start: int, frame: Box, size: float, known: float | None
) -> tuple[int, float | None]:
    """How far from `start` some gutter stays open, and where it is, if there are columns on its two sides.

    A gutter that is `known` from further up needs no proof, so a note under each column stays with it.
    """
    walls = [(frame.x0 - size, frame.x0 + (_COLUMN - 1) * size), (frame.x1 - size / 2, frame.x1 + size)]
    spans, group, end, reach = walls, list[_Placed](), start, None
    free: list[tuple[float, float]] = []
    for row in rows[start:]:
        wider = [*spans, *((box.x0, box.x1) for box, _ in row)]
        still = gaps(wider, _GUTTER * size)
        if not still or (reach is not None and row[0][0].y0 - reach > _BREAK * size):
            break
        if not any(end < walls[1][0] for _, end in still) and any(end < walls[1][0] for _, end in free):
            break
        # Only what is between the gaps still matters.
        edges = [walls[0][0], *(edge for gap in still for edge in gap), walls[1][1]]
        spans, free, reach = list(zip(edges[::2], edges[1::2], strict=True)), still, max(box.y1 for box, _ in row)
        group += row
        end += 1
    for left, right in free:
        sides = [box for box, _ in group if box.x1 <= left], [box for box, _ in group if box.x0 >= right]
        if all(sides) and ((known and abs(known - right) < 2 * size) or _are_columns(*sides, right - left, size)):
            return end, right
    return end, None


def _are_columns(left: list[Box], right: list[Box], gutter: float, size: float) -> bool:
    def is_prose(boxes: list[Box]) -> bool:
        """Several lines fill it, or something tall does."""
        width = Box.around(boxes).width
        filled = sum(max(1, box.height / (2 * size)) for box in boxes if box.width > 0.8 * width)
        return width >= _COLUMN * size and filled >= (2 if gutter > 1.5 * size else 3) and filled >= 0.25 * len(boxes)

    if is_prose(left):
        are_numbers = len(right) > 2 and all(box.width < 3 * size for box in right)  # as in a table of contents
        return (gutter < 5 * size and not are_numbers) or is_prose(right)
    before, after = Box.around(left), Box.around(right)
    is_wide = before.width >= 1.5 * _COLUMN * size or after.x0 - before.x0 >= 0.9 * after.width
    return is_prose(right) and is_wide and len(left) > 2


def _row(row: list[_Placed], frame: Box, vertical: bool) -> Iterator[Item]:
    lines = [item for _, item in row if isinstance(item, Line) and item.vertical == vertical]
    others = [item for _, item in row if item not in lines]
    # Something tall has made one strip of several lines.
    strips: list[list[Line]] = []
    for line in sorted(lines, key=lambda line: line.span.centre[1]):
        if strips and all(other.span.common(line.span)[1] > 0.45 * min(line.size, other.size) for other in strips[-1]):
            strips[-1].append(line)
        else:
            strips.append([line])
    for strip in strips:
        whole = _whole(sorted(strip, key=lambda line: line.span.x0))
        whole.indent, whole.room = whole.span.x0 - frame.x0, frame.x1 - whole.span.x1
        yield whole
    for item in others:
        yield from in_reading_order(item.items) if isinstance(item, _Inset) else [item] * isinstance(item, Table)
    yield from in_reading_order([item for item in others if isinstance(item, Line)])


def _whole(pieces: list[Line]) -> Line:
    text, end = pieces[0].text, pieces[0].span.x1
    for piece in pieces[1:]:
        # However near an engine has drawn their boxes, two numbers are not one.
        gap = max((piece.span.x0 - end) / piece.size, 0.5 * (text[-1] + piece.text[0]).isdigit())
        text += spacing(text[-1], piece.text[0], gap) + piece.text
        end = piece.span.x1
    longest = max(pieces, key=lambda piece: piece.span.width)
    weight = min(piece.weight for piece in pieces if piece.span.width > 0.3 * longest.span.width or piece is longest)
    return replace(longest, text=text, box=Box.around(piece.box for piece in pieces), weight=weight)
