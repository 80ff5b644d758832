"""Finding tables that have no rules: rows of short pieces that line up in columns."""

import re
from bisect import bisect
from collections.abc import Sequence
from itertools import groupby
from statistics import median

from jdococr.corpus.document import ParsedDocument
from jdococr.corpus.rules import patterns
from jdococr.layout.glyphs import Glyph
from jdococr.layout.lines import CELL_GAP, glyph_text, split_at_gaps
from jdococr.layout.page import BODY, CODE, Box, Item, Line, Table, find_gaps, join_lines

# These widths are in ems. Every row leaves a gap between two columns, and some row leaves a wide one.
_WIDE_GAP, _DRIFT = 0.95, 0.15
_MIN_ROWS = 3
_LABEL = re.compile(
    r"\W*(?:[第注問]?[\d〇一二三四五六七八九十]+[条項号章節]?(?:[の.．][\d一二三四五六七八九十]+)*|\w|[ivx]+)?\W*"
)
_Piece = list[Glyph]


def find_aligned_tables(document: ParsedDocument) -> None:
    """Replace such lines with tables. The items must be in reading order."""
    for layout in document.layouts:
        pieces = {line: split_at_gaps(line) for line in layout.lines if _may_be_row(line)}
        items, index = list[Item](), 0
        while index < len(layout.items):
            lines = _lines_from(layout.items, index, pieces)
            table = _table(lines, pieces) if lines else None
            items.append(table or layout.items[index])
            index += len(lines) if table else 1
        layout.items = items


def _may_be_row(line: Line) -> bool:
    is_listing = line.role == CODE and all(glyph.monospace for glyph in line.glyphs)
    is_other = line.vertical or line.flipped or is_listing or patterns.LEADER.search(line.text)
    return line.role in (BODY, CODE) and bool(line.glyphs) and not is_other


def _gaps(lines: Sequence[Line], pieces: dict[Line, list[_Piece]]) -> list[tuple[float, float]]:
    extents = ((piece[0].box.x0, piece[-1].box.x1) for line in lines for piece in pieces[line])
    return find_gaps(extents, CELL_GAP * lines[0].size)


def _lines_from(items: Sequence[Item], start: int, pieces: dict[Line, list[_Piece]]) -> list[Line]:
    """Return the lines from `start` that leave the same gaps. A line under later columns continues their cells."""
    first = items[start]
    if not isinstance(first, Line) or len(pieces.get(first, ())) < 2:
        return []
    lines, filled = [first], [(piece[0].box.x0, piece[-1].box.x1) for piece in pieces[first]]
    for line in (items[index] for index in range(start + 1, len(items))):
        if not isinstance(line, Line) or line not in pieces or not 0 < line.box.y0 - lines[-1].box.y0 < 3.2 * line.size:
            break
        extents = sorted([*filled, *((piece[0].box.x0, piece[-1].box.x1) for piece in pieces[line])])
        gaps = find_gaps(extents, CELL_GAP * first.size)
        is_outside = len(pieces[line]) == 1 and line.box.x0 < filled[0][1]
        if not gaps or is_outside or (len(lines) >= _MIN_ROWS and 2 * len(gaps) < len(filled) - 1):
            break
        edges = [extents[0][0], *(edge for gap in gaps for edge in gap), max(end for _, end in extents)]
        filled = list(zip(edges[::2], edges[1::2], strict=True))
        lines.append(line)
    return lines if sum(len(pieces[line]) > 1 for line in lines) >= _MIN_ROWS else []


def _table(lines: list[Line], pieces: dict[Line, list[_Piece]]) -> Table | None:
    size = median(line.size for line in lines)
    edges = [(left + right) / 2 for left, right in _gaps(lines, pieces)]
    grid = [_cells(pieces[line], edges) for line in lines]
    edges = [edge for column, edge in enumerate(edges, 1) if _is_column(grid, column, size)]
    grid = [_cells(pieces[line], edges) for line in lines]
    rows: list[list[list[str]]] = []
    for cells, above in zip(grid, [None, *grid], strict=False):
        if above is None or 0 in cells or not all(_wraps(above.get(column), grid, column, size) for column in cells):
            rows.append([[] for _ in range(len(edges) + 1)])
        for column, glyphs in cells.items():
            rows[-1][column].append(glyph_text(glyphs))
    texts = [[join_lines(cell) for cell in row] for row in rows]
    # A list has its labels in a column too, and spaced type has a column for each character.
    worded = [column for column in zip(*texts, strict=True) if not all(_LABEL.fullmatch(cell) for cell in column)]
    is_list = len(edges) == 1 and all(_LABEL.fullmatch(row[0]) or patterns.ITEM.match(f"{row[0]}　") for row in texts)
    if not edges or len(texts) < max(_MIN_ROWS, len(lines) / 2) or is_list or not (worded or len(edges) > 1):
        return None
    # A line that has only the first of two columns is the rest of a wrapped sentence.
    if len(edges) == 1 and not all(row[1] for row in texts):
        return None
    # Gaps in the lines of a paragraph may line up by chance. No cell starts with a comma or a closing bracket.
    if any(len(cell) > 1 and cell[0] in "、。，）」" for row in texts for cell in row):
        return None
    if sum(len(cell) == 1 and cell.isalpha() for row in texts for cell in row) > 0.4 * len(texts) * len(texts[0]):
        return None
    return Table(texts, Box.around(line.box for line in lines), order=lines[0].order)


def _cells(pieces: list[_Piece], edges: list[float]) -> dict[int, _Piece]:
    columns = groupby(pieces, lambda piece: bisect(edges, piece[0].box.x0))
    return {column: [glyph for piece in group for glyph in piece] for column, group in columns}


def _is_column(grid: list[dict[int, _Piece]], column: int, size: float) -> bool:
    """Return whether the column's cells line up at the left, in the middle or at the right, well after those before."""
    cells = [row[column] for row in grid if column in row]
    before = [
        (row[max(earlier)], row[column])
        for row in grid
        if column in row and (earlier := [c for c in row if c < column])
    ]
    if len(before) < 2 or max(cell[0].box.x0 - last[-1].box.x1 for last, cell in before) < _WIDE_GAP * size:
        return False
    starts, ends = [cell[0].box.x0 for cell in cells], [cell[-1].box.x1 for cell in cells]
    middles = [(start + end) / 2 for start, end in zip(starts, ends, strict=True)]
    # The head of a column may be aligned in another way than the rest.
    return any(
        sum(abs(place - median(places)) < _DRIFT * size for place in places) >= max(2, 0.75 * (len(places) - 1))
        for places in (starts, middles, ends)
    )


def _wraps(above: _Piece | None, grid: list[dict[int, _Piece]], column: int, size: float) -> bool:
    if above is None or above[-1].text[-1].isdigit():
        return False
    end = max(row[column][-1].box.x1 for row in grid if column in row)
    return (
        end - above[0].box.x0 > 6 * size and end - above[-1].box.x1 < (6 if above[-1].text[-1].isascii() else 2) * size
    )
