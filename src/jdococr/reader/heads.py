"""Horizontal lines on a vertical page. Before 1946 they were read from right to left, and often widely spaced."""

from itertools import pairwise

import numpy as np

from jdococr.layout.boxes import Box
from jdococr.layout.glyphs import Glyph
from jdococr.layout.page import CJK, PageLayout, mostly_vertical
from jdococr.reader.language import MODERN, OLD, LanguageModel

# The characters of a spaced head are at most this many ems apart.
_MAX_GAP = 4
# A line is read against its era's direction only if that is this much likelier, in nats.
_OTHER_DIRECTION = 6


def join_spaced_heads(rows: list[list[Glyph]], rules: list[Box]) -> list[list[Glyph]]:
    """Join single characters that stand in a row above or below all the vertical lines of a page."""
    columns = [Box.around(glyph.box for glyph in row) for row in rows if row[0].vertical_font and len(row) > 2]
    if 2 * sum(len(row) for row in rows if row[0].vertical_font) < sum(map(len, rows)) or not columns:
        return rows
    text, heads, rest = Box.around(columns), list[list[Glyph]](), []
    for row in sorted(rows, key=lambda row: row[0].box.x0):
        first = row[0]
        if text.y0 < first.box.centre[1] < text.y1 or (first.vertical_font and len(row) > 1):
            rest.append(row)
        elif head := next((head for head in heads if _continues(head[-1], first, rules)), None):
            head += row
        else:
            heads.append(list(row))
    return rest + [_closed_up(head) if len(head) > 1 else head for head in heads]


def _continues(last: Glyph, glyph: Glyph, rules: list[Box]) -> bool:
    between = Box(last.box.x1, last.box.y0, glyph.box.x0, last.box.y1)
    is_level = abs(last.box.centre[1] - glyph.box.centre[1]) < 0.4 * last.size and 0.75 < glyph.size / last.size < 1.33
    is_ruled = any(min(between.overlap(rule)) > 0 for rule in rules)
    return is_level and between.width < _MAX_GAP * last.size and not is_ruled and bool(CJK.match(glyph.text))


def _closed_up(head: list[Glyph]) -> list[Glyph]:
    size, middle = float(np.median([g.size for g in head])), float(np.median([g.box.centre[1] for g in head]))
    ends = [glyph.box.x1 if after.space_before else after.box.x0 for glyph, after in pairwise(head)] + [head[-1].box.x1]
    boxes = [Box(g.box.x0, middle - size / 2, end, middle + size / 2) for g, end in zip(head, ends, strict=True)]
    return [g._replace(box=box, size=size, rotation=0, vertical_font=False) for g, box in zip(head, boxes, strict=True)]


def turn_heads(layout: PageLayout, language: LanguageModel, is_old: bool) -> None:
    """Reverse each horizontal line of a vertical page that is read from right to left."""
    if not mostly_vertical(layout.items):
        return
    numbers, spelling = {name: number for number, name in enumerate(language.classes)}, OLD if is_old else MODERN
    for line in layout.lines:
        if line.vertical or not all(CJK.match(glyph.text) and glyph.text < "！" for glyph in line.glyphs):
            continue
        labels = np.array([numbers.get(glyph.text, 0) for glyph in line.glyphs])
        lead = language.line_log_probability(labels[::-1], spelling) - language.line_log_probability(labels, spelling)
        if lead > (-_OTHER_DIRECTION if is_old else _OTHER_DIRECTION):
            line.text, line.glyphs = line.text[::-1], line.glyphs[::-1]
