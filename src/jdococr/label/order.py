"""A page's parts in reading order, where that order is certain."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np

from jdococr.label.reasons import Declined
from jdococr.pages.layout.edges import BOTTOM, LEFT, MARGIN, RIGHT, TOP, outliers_of, zones_of
from jdococr.pages.layout.flow import in_reading_order
from jdococr.pages.layout.glyphs import SIDEWAYS, Glyph
from jdococr.pages.layout.sheet import (
    BODY,
    FOOTER,
    HEADER,
    LOWERED,
    RAISED,
    RUBY,
    Box,
    Item,
    Line,
    Sheet,
    Table,
    glue,
    mostly_vertical,
    usual_size,
)
from jdococr.pages.transcription import Policy

_GLOSS = re.compile(r"[\u3041-\u30ff\s]+|[・、•●○◦﹅﹆丶\s]+")
_KANA = re.compile(r"[\u3041-\u30fa]")
_NUMBER = re.compile(r"\W*(\d+|[ivx]+)\W*")
_MARKS = str.maketrans("", "", RAISED + LOWERED)
# In ems. Within a line, a wider gap may be a gutter.
_WIDE_GAP = 1.6
# A shorter piece, such as a price or a page number, is no column.
_TELLING_CHARACTERS = 5


def transcribed(sheet: Sheet, glyphs: Sequence[Glyph], policy: Policy) -> tuple[str, bool]:
    """The label, and whether the page is vertical."""
    if any(glyph.turn > SIDEWAYS for glyph in glyphs):
        raise Declined("order", "some text is upside down or askew")
    ruby = [line for line in sheet.lines if line.role == RUBY]
    if odd := next((line for line in ruby if not _GLOSS.fullmatch(line.text)), None):
        raise Declined("order", f"{odd.text[:12]} is set like ruby")
    sheet = replace(sheet, items=[item for item in sheet.items if item not in ruby])
    vertical, centres = mostly_vertical(sheet.items), np.reshape([glyph.box.centre for glyph in glyphs], (-1, 2))
    before, after = _furniture(sheet, vertical)
    body = [item for item in sheet.items if item not in before and item not in after]
    ordered = in_reading_order(body)
    if not _is_one_column(ordered, body, vertical):
        _require_as_in_file(ordered, body, centres)
    _require_whole([*before, *ordered, *after, *ruby], glyphs)
    lines = [item for item in ordered if isinstance(item, Line)]
    for gloss in sorted(ruby, key=lambda line: -line.span.x0) if policy.ruby != "omit" else ():
        _add_ruby(gloss, lines, glyphs, centres, policy)
    heads = [(HEADER, line.text) for line in _by_rows(before)]
    feet = [(FOOTER, line.text) for line in _by_rows(after)]
    return policy.label([*heads, *_paragraphs(ordered, policy), *feet]).translate(_MARKS), vertical


def _furniture(sheet: Sheet, vertical: bool) -> tuple[list[Line], list[Line]]:
    """What stands apart at the edges, and comes before or after the text.

    One page cannot tell a running head from a first line that stands apart. Both come first, so the order is the
    same, and only what is smaller than the text, runs across it or is just a number is taken for one.
    """
    size, sides = usual_size(sheet.lines), defaultdict[int, list[Line]](list)
    for zone in zones_of(list(outliers_of(sheet, size)), size):
        lines, side = [one.line for one in zone], zone[0].side
        text = "".join(line.text for line in lines)
        is_number, is_small = bool(_NUMBER.fullmatch(text)), all(line.size < 0.95 * size for line in lines)
        if is_number and lines[0].box.y0 > (1 - MARGIN / 2) * sheet.height:  # in a corner, it is at the foot
            side = BOTTOM
        if (side in (LEFT, RIGHT)) != vertical:
            apart = is_number or (is_small and len(text) == 1) or any(line.vertical != vertical for line in lines)
        else:
            apart = "。" not in text and (is_small or (is_number and not vertical))
        sides[side] += lines if apart else []
    middle = sheet.width / 2
    is_parted = sheet.width > sheet.height and not any(item.box.x0 < middle < item.box.x1 for item in sheet.items)
    if is_parted and any(sides.values()) and len({item.box.x0 < middle for item in sheet.items}) > 1:
        raise Declined("order", "it may be two pages side by side")
    if any(len({line.vertical for line in lines}) > 1 for lines in sides.values()):
        raise Declined("order", "what stands at its edge runs both ways")
    first, last = (RIGHT, LEFT) if vertical else (LEFT, RIGHT)
    return [*sides[TOP], *sides[first]], [*sides[last], *sides[BOTTOM]]


def _by_rows(lines: list[Line]) -> list[Line]:
    ways = (list(own) for _, own in groupby(lines, lambda line: line.vertical))
    return [item for own in ways for item in in_reading_order(own) if isinstance(item, Line)]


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
            if len(inside := _within(centres, piece.box)) and not is_label:
                places.append(float(np.median(inside)))
    if any(later < earlier for earlier, later in pairwise(places)):
        raise Declined("order", "the file's order and the layout's differ")


def _require_whole(items: Sequence[Item], glyphs: Sequence[Glyph]) -> None:
    """Tables leave their ruby out, and nothing else may be missing."""
    texts = (item.text if isinstance(item, Line) else "".join(map("".join, item.rows)) for item in items)
    written, drawn = (
        Counter("".join("".join(texts).translate(_MARKS).split())),
        Counter("".join(g.text for g in glyphs)),
    )
    has_tables = any(isinstance(item, Table) for item in items)
    if lost := [c for c in (drawn - written) + (written - drawn) if not (has_tables and _GLOSS.fullmatch(c))]:
        raise Declined("order", f"{''.join(lost[:12])} found no place")


def _add_ruby(gloss: Line, lines: list[Line], glyphs: Sequence[Glyph], centres: np.ndarray, policy: Policy) -> None:
    """After the last character that it lies over, kana aside. Later glosses go in first, so places stay true."""
    beside = [line for line in lines if line.span.common(gloss.box.turned(line.vertical))[0] > 0]
    if not beside or not _KANA.search(gloss.text):
        return
    base = min(beside, key=lambda line: abs(line.span.y0 - gloss.box.turned(line.vertical).y1))
    span = gloss.box.turned(base.vertical)
    own = sorted((glyphs[n].box.turned(base.vertical), glyphs[n].text) for n in _within(centres, base.box))
    under = [
        n for n, (box, text) in enumerate(own, 1) if box.common(span)[0] > 0.25 * base.size and not _KANA.match(text)
    ]
    if under and (word := re.match(rf"(?:[\s{RAISED}{LOWERED}]*[^\s{RAISED}{LOWERED}]){{{under[-1]}}}", base.text)):
        base.text = policy.glossed(word[0], "".join(gloss.text.split())) + base.text[word.end() :]


def _within(centres: np.ndarray, box: Box) -> np.ndarray:
    return np.flatnonzero(((centres >= box[:2]) & (centres <= box[2:])).all(axis=1))


def _paragraphs(items: Sequence[Item], policy: Policy) -> Iterator[tuple[str, str]]:
    """A line that fills its column runs on, unless it ends a sentence and the next starts at another depth."""
    text, last = "", None
    for item in items:
        runs_on = isinstance(item, Line) and last and last.room < 1.2 * last.size and abs(last.size - item.size) < 0.3
        if runs_on and last and isinstance(item, Line) and not (text[-1] in "。」" and _starts_anew(item, last)):
            text += glue(text, item.text) + item.text
        else:
            yield BODY, text
            text = item.text if isinstance(item, Line) else policy.table(item.rows)
        last = item if isinstance(item, Line) and item.span.width > 8 * item.size else None
    yield BODY, text


def _starts_anew(line: Line, last: Line) -> bool:
    return abs(line.indent - last.indent) > 0.5 * line.size or line.text[0] in "「（" or "　" in line.text[:5]
