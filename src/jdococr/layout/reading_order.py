"""Reading order, by a recursive XY-cut. Each column or tier is read to its end before the next one starts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from jdococr.layout.lines import space_between
from jdococr.layout.page import Box, Item, Line, Table, find_gaps, median_size, mostly_vertical

# These widths are in ems. A narrower stack of lines is labels, page numbers or a table's column.
_MIN_GUTTER, _MIN_COLUMN = 0.8, 6
# A gap of more than this many ems across all columns ends them.
_MAX_ROW_GAP = 2.6

# An entry is an item with its span in the page's main direction. See `Box.turned`. A list of items is the text inside
# a figure or a frame, and is ordered as one item.
_Entry = tuple[Box, Item | list[Item]]


def in_reading_order(items: Sequence[Item], insets: Sequence[Box] = ()) -> list[Item]:
    """Return the items in reading order. The pieces of each line are merged, and its `indent` and `room` are set."""
    if not items:
        return []
    vertical, size = mostly_vertical(items), median_size(item for item in items if isinstance(item, Line))
    entries: list[_Entry] = []
    for box in insets:
        inside = [item for item in items if item.box.share_in(box) > 0.7]
        if not any(0.1 < item.box.share_in(box) <= 0.7 for item in items):
            entries.append((box.turned(vertical), inside))
            items = [item for item in items if item not in inside]
    return list(_order([*entries, *((item.box.turned(vertical), item) for item in items)], vertical, size))


def split_rows(entries: Sequence[_Entry]) -> list[list[_Entry]]:
    """Split the entries into rows: strips across the page whose borders no entry crosses."""
    rows: list[list[_Entry]] = []
    bottom = 0.0
    for box, item in sorted(entries, key=lambda entry: entry[0].y0):
        tolerance = 0.3 * min(box.height, item.size if isinstance(item, Line) else 1)
        if not rows or box.y0 + tolerance > bottom:
            rows.append([])
            bottom = box.y1
        rows[-1].append((box, item))
        bottom = max(bottom, box.y1)
    return rows


def _order(entries: list[_Entry], vertical: bool, size: float) -> Iterator[Item]:
    frame, rows, start, last_cut = Box.around(box for box, _ in entries), split_rows(entries), 0, None
    while start < len(rows):
        end, cut = _find_gutter(rows, start, frame, size, last_cut)
        last_cut = cut or last_cut
        if cut is None:
            # Columns may start a row or two later. Trying every row of a long list would take quadratic time.
            end = start + 1 + (end - start) // 64 * 8
            for row in rows[start:end]:
                yield from _order_row(row, frame, vertical)
        else:
            group = [entry for row in rows[start:end] for entry in row]
            yield from _order([entry for entry in group if entry[0].x0 < cut], vertical, size)
            yield from _order([entry for entry in group if entry[0].x0 >= cut], vertical, size)
        start = end


def _find_gutter(
    rows: list[list[_Entry]], start: int, frame: Box, size: float, last_cut: float | None
) -> tuple[int, float | None]:
    """Return the end of the rows from `start` that share a gap, and that gap's x if it is a gutter between columns."""
    # These two intervals keep a gutter away from the frame's sides.
    sides = [(frame.x0 - size, frame.x0 + (_MIN_COLUMN - 1) * size), (frame.x1 - size / 2, frame.x1 + size)]
    filled, boxes, end, bottom = sides, list[Box](), start, None
    gaps: list[tuple[float, float]] = []
    for row in rows[start:]:
        remaining = find_gaps([*filled, *((box.x0, box.x1) for box, _ in row)], _MIN_GUTTER * size)
        if not remaining or (bottom is not None and row[0][0].y0 - bottom > _MAX_ROW_GAP * size):
            break
        if not any(right < sides[1][0] for _, right in remaining) and any(right < sides[1][0] for _, right in gaps):
            break
        # The intervals between the gaps are merged, so the list stays short.
        edges = [sides[0][0], *(edge for gap in remaining for edge in gap), sides[1][1]]
        filled, gaps, bottom = list(zip(edges[::2], edges[1::2], strict=True)), remaining, max(box.y1 for box, _ in row)
        boxes += (box for box, _ in row)
        end += 1
    for left, right in gaps:
        halves = [box for box in boxes if box.x1 <= left], [box for box in boxes if box.x0 >= right]
        # A gutter that was already found further up needs no check, so a note under a column stays with it.
        is_known = last_cut and abs(last_cut - right) < 2 * size
        if all(halves) and (is_known or _are_columns(*halves, right - left, size)):
            return end, right
    return end, None


def _are_columns(left: list[Box], right: list[Box], gutter: float, size: float) -> bool:
    def is_prose(boxes: list[Box]) -> bool:
        """Return whether several lines, or one tall item, fill the width."""
        width = Box.around(boxes).width
        full = sum(max(1, box.height / (2 * size)) for box in boxes if box.width > 0.8 * width)
        return width >= _MIN_COLUMN * size and full >= (2 if gutter > 1.5 * size else 3) and full >= 0.25 * len(boxes)

    if is_prose(left):
        are_page_numbers = len(right) > 2 and all(box.width < 3 * size for box in right)
        return (gutter < 5 * size and not are_page_numbers) or is_prose(right)
    before, after = Box.around(left), Box.around(right)
    is_wide = before.width >= 1.5 * _MIN_COLUMN * size or after.x0 - before.x0 >= 0.9 * after.width
    return is_prose(right) and is_wide and len(left) > 2


def _order_row(row: list[_Entry], frame: Box, vertical: bool) -> Iterator[Item]:
    lines = [item for _, item in row if isinstance(item, Line) and item.vertical == vertical]
    others = [item for _, item in row if item not in lines]
    # Beside a tall item, one row holds several lines.
    groups: list[list[Line]] = []
    for line in sorted(lines, key=lambda line: line.span.centre[1]):
        if groups and all(other.span.overlap(line.span)[1] > 0.45 * min(line.size, other.size) for other in groups[-1]):
            groups[-1].append(line)
        else:
            groups.append([line])
    for pieces in groups:
        line = _merge_pieces(sorted(pieces, key=lambda piece: piece.span.x0))
        line.indent, line.room = line.span.x0 - frame.x0, frame.x1 - line.span.x1
        yield line
    for item in others:
        yield from in_reading_order(item) if isinstance(item, list) else [item] * isinstance(item, Table)
    yield from in_reading_order([item for item in others if isinstance(item, Line)])


def _merge_pieces(pieces: list[Line]) -> Line:
    text = pieces[0].text
    for last, piece in pairwise(pieces):
        # Two numbers always get a space, however close an OCR engine has put their boxes.
        gap = max((piece.span.x0 - last.span.x1) / piece.size, 0.5 * (text[-1] + piece.text[0]).isdigit())
        text += space_between(text[-1], piece.text[0], gap) + piece.text
    longest = max(pieces, key=lambda piece: piece.span.width)
    weight = min(piece.weight for piece in pieces if piece.span.width > 0.3 * longest.span.width or piece is longest)
    glyphs = [glyph for piece in pieces for glyph in piece.glyphs]
    return replace(longest, text=text, box=Box.around(piece.box for piece in pieces), weight=weight, glyphs=glyphs)
