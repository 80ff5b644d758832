"""Cutting lines that reach across a gutter, because it is narrow or because a full stop hangs into it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from jdococr.layout.boxes import Box
from jdococr.layout.glyphs import Glyph
from jdococr.layout.page import HANGING
from jdococr.layout.runs import GlyphRun

# These lengths are in ems. Lines of one column start within the drift of each other.
MIN_GUTTER, _MAX_GUTTER, _MIN_COLUMN, _DRIFT = 0.4, 5, 4.5, 0.25
# If this many glyphs lie between two pieces in the file, the file has other lines between them.
_MIN_JUMP = 12
Chain = list[GlyphRun]


class _Break(NamedTuple):
    """A place where a line starts after another one that ends shortly before it."""

    x: float
    y: float
    jumps: bool


def cut_at_gutters(chains: list[Chain], rules: Sequence[Box]) -> list[Chain]:
    """Cut the chains, which all have one direction, wherever the lines around them or a printed rule show a gutter."""
    if not chains:
        return chains
    vertical = chains[0][0].vertical
    if across := [span for rule in rules if (span := rule.turned(vertical)).height > 8 * max(1, span.width)]:
        spans = np.array(across)
        chains = [part for chain in chains for part in _cut_at_rules(chain, spans)]
    if len(chains) < 3 or len(breaks := [*_breaks_between(chains), *_jumps_within(chains)]) < 2:
        return chains
    places = np.array(breaks)
    return [part for chain in chains for part in _cut_like_neighbours(chain, places)]


def _cut_at_rules(chain: Chain, rules: np.ndarray) -> Iterator[Chain]:
    start = 0
    for index, (last, run) in enumerate(pairwise(chain), 1):
        before, after = last.span, run.span
        end = before.x1 - last.size * (last.glyphs[-1].text in HANGING)
        is_between = (rules[:, 0] > end - 0.1 * run.size) & (rules[:, 2] < after.x0 + 0.1 * run.size)
        is_long = rules[:, 3] - rules[:, 1] > 3 * run.size
        if (is_between & is_long & (rules[:, 1] < after.centre[1]) & (rules[:, 3] > after.centre[1])).any():
            yield chain[start:index]
            start = index
    yield chain[start:]


def _breaks_between(chains: list[Chain]) -> Iterator[_Break]:
    rows = defaultdict(list)
    for chain in chains:
        if chain[-1].span.x1 - chain[0].span.x0 > _MIN_COLUMN * chain[0].size:
            rows[round(chain[-1].span.centre[1] / chain[-1].size)].append(chain[-1])
    for run, *_ in chains:
        row, span = round(run.span.centre[1] / run.size), run.span
        for last in (*rows.get(row - 1, ()), *rows.get(row, ()), *rows.get(row + 1, ())):
            if last.span.overlap(span)[1] > 0.5 * run.size and 0 <= span.x0 - last.span.x1 < _MAX_GUTTER * run.size:
                yield _Break(span.x0, span.centre[1], _jumps(last.glyphs[-1], run.glyphs[0]))


def _jumps_within(chains: list[Chain]) -> Iterator[_Break]:
    for chain in chains:
        for last, run in pairwise(chain):
            before, after = last.glyphs[-1], run.glyphs[0]
            if _jumps(before, after) and _may_be_gutter(before, after, chain):
                yield _Break(run.span.x0, run.span.centre[1], True)


def _cut_like_neighbours(chain: Chain, breaks: np.ndarray) -> Iterator[Chain]:
    size, vertical, y = chain[0].size, chain[0].vertical, chain[0].span.centre[1]
    offsets = (breaks[:, 1] - y) / size
    is_near = (abs(offsets) > 0.5) & (abs(offsets) < 7) & (breaks[:, 0] > chain[0].span.x0)
    if np.count_nonzero(is_near := is_near & (breaks[:, 0] < chain[-1].span.x1)) < 2:
        yield chain
        return
    xs, offsets, jumps = breaks[is_near, 0], offsets[is_near], breaks[is_near, 2]
    parts, before = list[Chain]([[]]), chain[0].glyphs[0]
    for run in chain:
        start = 0
        for index, glyph in enumerate(run.glyphs):
            if glyph is not before and _may_be_gutter(before, glyph, chain):
                same = abs(xs - glyph.box.turned(vertical).x0) < _DRIFT * size
                # A line above or below the columns may have a comma just there by chance. The file draws it in one go.
                is_one_line = jumps[same].any() and not _jumps(before, glyph)
                is_surrounded = (offsets[same] > 0).any() and (offsets[same] < 0).any()
                is_beside = np.count_nonzero(same) > 1 and (_jumps(before, glyph) or abs(offsets[same]).min() < 3)
                if not is_one_line and (is_surrounded or is_beside):
                    parts[-1] += [GlyphRun.of(run.glyphs[start:index], vertical)] if index > start else []
                    parts.append([])
                    start = index
            before = glyph
        parts[-1].append(GlyphRun.of(run.glyphs[start:], vertical) if start else run)
    yield from parts


def _may_be_gutter(before: Glyph, after: Glyph, chain: Chain) -> bool:
    a, b = before.box.turned(chain[0].vertical), after.box.turned(chain[0].vertical)
    gap = b.x0 - (a.x0 if before.text in HANGING[:4] else a.x1)
    is_long = a.x1 - chain[0].span.x0 > _MIN_COLUMN * after.size
    return gap >= MIN_GUTTER * after.size and (is_long or _jumps(before, after))


def _jumps(before: Glyph, after: Glyph) -> bool:
    return before.order is not None and after.order is not None and abs(after.order - before.order) > _MIN_JUMP
