"""Tables: from a grid of rules, or from rules one way and the gaps between columns the other."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, compress, groupby, pairwise, product
from statistics import median

import numpy as np

from jdococr.layout.drawings import Drawings
from jdococr.layout.flow import in_reading_order, rows_of
from jdococr.layout.glyphs import Glyph
from jdococr.layout.lines import GlyphRun, lines_of
from jdococr.layout.page import RUBY, Box, Line, Table, gaps, joined, mostly_vertical, usual_size

# In points. The two halves of a double rule are one.
_SAME = 3.5
# A chart's grid is mostly empty, or has curves in it.
_MIN_FILLED, _MAX_CURVES = 0.35, 6
# Past this it is graph paper or a map.
_MAX_CELLS, _MAX_RULES = 20_000, 8000


def take_tables(runs: list[GlyphRun], drawings: Drawings) -> tuple[list[Table], list[GlyphRun], list[Box]]:
    """The tables, and the text and rules that are in none."""
    tables: list[Table] = []
    loose: list[Box] = []
    centres = np.array([run.box.centre for run in runs]).reshape(-1, 2)
    curves = np.array([shape.centre for shape in drawings.shapes]).reshape(-1, 2)
    is_left = np.ones(len(runs), bool)

    def text_in(box: Box) -> list[GlyphRun]:
        """None in a chart, which has curves or slanting lines between its rules."""
        found = np.flatnonzero(are_within(centres, box) & is_left)
        return [runs[index] for index in found] if len(found) and are_within(curves, box).sum() <= _MAX_CURVES else []

    def take(table: Table) -> None:
        tables.append(table)
        is_left[are_within(centres, table.box)] = False

    for own in _networks(drawings.rules[:_MAX_RULES]):
        box = Box.around(own)
        if min(box.width, box.height) <= _SAME:
            loose.append(box)
        elif (inside := text_in(box)) and (table := _ruled(own, box, inside)):
            take(table)
        else:
            loose += own
    for vertical in (False, True):
        for box, cuts in _stacks(loose, text_in, vertical):
            lines = [line for line in lines_of(text_in(box)) if line.role != RUBY]
            table = gapped(lines, box, cuts)
            # One row of large type between two rules is a heading with its number.
            if table and (len(table.rows) > 1 or usual_size(lines) < 1.1 * median(run.size for run in runs)):
                take(table)
                loose = [rule for rule in loose if not box.grown(_SAME).holds(*rule.centre)]
    return tables, list(compress(runs, is_left)), loose


def gapped(lines: Sequence[Line], box: Box, cuts: Sequence[float] = ()) -> Table | None:
    """Columns are where nearly no row has text. Rows are the lines, unless `cuts` rule them all."""
    if not lines:
        return None
    vertical, size = mostly_vertical(lines), sorted(line.size for line in lines)[len(lines) // 2]
    placed = [(line.box.turned(vertical), line) for line in lines]
    # A cell that spans rows or columns would close their gap, so a few may cross it.
    rows = rows_of([(span, line) for span, line in placed if span.height < 2 * size] or placed)
    edges = sorted(
        edge
        for span, _ in placed
        for edge in ((span.x0 + size / 4, 1), (max(span.x0 + size / 2, span.x1 - size / 4), -1))
    )
    depths = accumulate(step for _, step in edges)
    filled = [
        (a, b) for ((a, _), (b, _)), depth in zip(pairwise(edges), depths, strict=False) if depth > len(rows) // 6
    ]
    columns = [(left + right) / 2 for left, right in gaps(filled, 0.4 * size)]
    if not columns:
        return None
    if not cuts or (
        len(cuts) <= 3 and sum(2 * len(row) > len(columns) + 1 for row in rows) >= max(len(cuts), 0.7 * len(rows))
    ):
        cuts = [min(span.y0 for span, _ in row) for row in rows]
    cells = defaultdict(list)
    for span, line in placed:
        cells[bisect(cuts, span.centre[1]), bisect(columns, span.x0 + min(span.width / 2, 3 * size))].append(line)
    texts = [
        [_text(cells[row, column]) for column in range(len(columns) + 1)] for row in sorted({row for row, _ in cells})
    ]
    return Table(texts, box, vertical)


def _networks(rules: list[Box]) -> Iterator[list[Box]]:
    """The rules that meet, the smallest network first, so that a table is taken before any frame around it."""
    boxes, left, found = np.array(rules).reshape(-1, 4), np.ones(len(rules), bool), []
    for start in range(len(rules)):
        group = [start] if left[start] else []
        left[start] = False
        for index in group:
            meets = left & (
                (boxes[:, :2] <= boxes[index, 2:] + _SAME) & (boxes[:, 2:] >= boxes[index, :2] - _SAME)
            ).all(1)
            left &= ~meets
            group += np.flatnonzero(meets).tolist()
        found += [[rules[index] for index in group]] * bool(group)
    yield from sorted(found, key=lambda own: (box := Box.around(own)).width * box.height)


def _ruled(rules: list[Box], box: Box, runs: list[GlyphRun]) -> Table | None:
    vertical = sum(len(run.glyphs) * (1 if run.vertical else -1) for run in runs if len(run.glyphs) > 1) > 0
    vertical = vertical or all(run.vertical for run in runs)
    frame, turned = box.turned(vertical), [rule.turned(vertical) for rule in rules]
    level, upright = [r for r in turned if r.width > r.height], [r for r in turned if r.width <= r.height]
    xs = _distinct([frame.x0, frame.x1, *(rule.centre[0] for rule in upright)])
    ys = _distinct([frame.y0, frame.y1, *(rule.centre[1] for rule in level)])
    if len(xs) < 3 or len(ys) < 2 or len(xs) * len(ys) > _MAX_CELLS:
        return None
    # Where a rule is missing, the cell belongs to the one before or above it.
    walls = {(row, _nearest(xs, r.centre[0])) for r in upright for row in _covered(ys, r.y0, r.y1)}
    roofs = {(_nearest(ys, r.centre[1]), column) for r in level for column in _covered(xs, r.x0, r.x1)}
    owner: dict[tuple[int, int], tuple[int, int]] = {}
    for cell in product(range(len(ys) - 1), range(len(xs) - 1)):
        row, column = cell
        before = owner[row, column - 1] if column and cell not in walls else None
        above = owner[row - 1, column] if row and cell not in roofs else None
        if before and above and before != above:  # no cell is shaped like an L, but a frame with a label in it is
            return None
        owner[cell] = before or above or cell
    cells = defaultdict(list)

    def cell_of(glyph: Glyph) -> tuple[int, int]:
        x, y = glyph.box.turned(vertical).centre
        return owner[bisect(ys, y, 1, len(ys) - 1) - 1, bisect(xs, x, 1, len(xs) - 1) - 1]

    for run in runs:  # in a tight table, one runs on from cell to cell
        for cell, group in groupby(run.glyphs, cell_of):
            glyphs = list(group)
            cells[cell].append(GlyphRun(glyphs, Box.around(glyph.box for glyph in glyphs), run.vertical))
    rows, columns = (sorted({cell[axis] for cell in cells}) for axis in (0, 1))
    if len(cells) < 2 or len(cells) < _MIN_FILLED * len(set(owner.values())):
        return None
    # An empty column still counts where it is one, or the table could not be joined to its other half.
    columns = sorted({*columns, *(column for _, column in owner.values() if xs[column + 1] - xs[column] > 3 * _SAME)})
    texts = [[_text(lines_of(cells.get((row, column), []))) for column in columns] for row in rows]
    return Table(texts, box, vertical)


def _stacks(
    rules: list[Box], text_in: Callable[[Box], list[GlyphRun]], vertical: bool
) -> list[tuple[Box, list[float]]]:
    """Rules of one length, one after the other, with only rows of cells between them. Each with where its rules are."""
    alike = defaultdict(list)
    for rule in rules:
        if (span := rule.turned(vertical)).height <= _SAME and span.width > 12 * _SAME:
            alike[round(span.x0 / _SAME), round(span.x1 / _SAME)].append(rule)
    found = []
    for stack in alike.values():
        stack.sort(key=lambda rule: rule.turned(vertical).y0)
        chains = [stack[:1]]
        for rule in stack[1:]:
            band = Box.around([chains[-1][-1], rule])
            if _are_cells(lines_of(text_in(band)), band, vertical):
                chains[-1].append(rule)
            else:
                chains.append([rule])
        found += [(Box.around(c), _distinct([r.turned(vertical).centre[1] for r in c])) for c in chains if len(c) > 1]
    return found


def _are_cells(lines: list[Line], band: Box, vertical: bool) -> bool:
    if not lines:
        return band.turned(vertical).height < 2 * _SAME
    if any(line.vertical != vertical and len(line.text) > 3 for line in lines):
        return False
    rows, size = rows_of([(line.box.turned(vertical), line) for line in lines]), lines[0].size
    gutters = gaps(((span.x0, span.x1) for row in rows for span, _ in row), 0.7 * size)
    # Two columns of prose between a rule at the head of the page and one at its foot are no table.
    is_prose = len(rows) > 4 and sum(line.span.width > 12 * size for line in lines) > 0.6 * len(lines)
    return bool(gutters) and not is_prose and band.turned(vertical).height < 3.5 * size * (len(rows) + 0.3)


def _text(lines: Sequence[Line]) -> str:
    ordered = in_reading_order([line for line in lines if line.role != RUBY])
    return joined(line.text for line in ordered if isinstance(line, Line))


def are_within(points: np.ndarray, box: Box) -> np.ndarray:
    return np.asarray(((points >= box[:2]) & (points <= box[2:])).all(1))


def _distinct(places: list[float]) -> list[float]:
    places = sorted(places)
    return [places[0], *(place for last, place in pairwise(places) if place - last > _SAME)]


def _nearest(places: list[float], place: float) -> int:
    return bisect(places, place + _SAME / 2, 1) - 1


def _covered(edges: list[float], start: float, end: float) -> list[int]:
    return [index for index, (one, other) in enumerate(pairwise(edges)) if start < (one + other) / 2 < end]
