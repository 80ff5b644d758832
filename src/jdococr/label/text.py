"""A page's label, by the transcription policy."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from jdococr.label.order import furniture, in_certain_order, within
from jdococr.label.reasons import Declined
from jdococr.layout.flow import in_reading_order
from jdococr.layout.glyphs import SIDEWAYS, Glyph
from jdococr.layout.page import BODY, LOWERED, RAISED, RUBY, Item, Line, PageLayout, Table, glue, mostly_vertical
from jdococr.pages.transcription import FOOTER, HEADER, Policy

_GLOSS = re.compile(r"[\u3041-\u30ff\s]+|[・、•●○◦﹅﹆丶\s]+")
_KANA = re.compile(r"[\u3041-\u30fa]")
_MARKS = str.maketrans("", "", RAISED + LOWERED)


def transcribed(layout: PageLayout, glyphs: Sequence[Glyph], policy: Policy) -> tuple[str, bool]:
    """The label, and whether the page is vertical."""
    if any(glyph.turn > SIDEWAYS for glyph in glyphs):
        raise Declined("order", "some text is upside down or askew")
    ruby = [line for line in layout.lines if line.role == RUBY]
    if odd := next((line for line in ruby if not _GLOSS.fullmatch(line.text)), None):
        raise Declined("order", f"{odd.text[:12]} is set like ruby")
    layout = replace(layout, items=[item for item in layout.items if item not in ruby])
    vertical, centres = mostly_vertical(layout.items), np.reshape([glyph.box.centre for glyph in glyphs], (-1, 2))
    before, after = furniture(layout, vertical)
    body = [item for item in layout.items if item not in before and item not in after]
    ordered = in_certain_order(body, vertical, centres)
    _require_whole([*before, *ordered, *after, *ruby], glyphs)
    lines = [item for item in ordered if isinstance(item, Line)]
    for gloss in sorted(ruby, key=lambda line: -line.span.x0) if policy.ruby != "omit" else ():
        _add_ruby(gloss, lines, glyphs, centres, policy)
    heads = [(HEADER, line.text) for line in _by_rows(before)]
    feet = [(FOOTER, line.text) for line in _by_rows(after)]
    return policy.label([*heads, *_paragraphs(ordered, policy), *feet]).translate(_MARKS), vertical


def _by_rows(lines: list[Line]) -> list[Line]:
    ways = (list(own) for _, own in groupby(lines, lambda line: line.vertical))
    return [item for own in ways for item in in_reading_order(own) if isinstance(item, Line)]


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
    own = sorted((glyphs[n].box.turned(base.vertical), glyphs[n].text) for n in within(centres, base.box))
    under = [
        n for n, (box, text) in enumerate(own, 1) if box.common(span)[0] > 0.25 * base.size and not _KANA.match(text)
    ]
    if under and (word := re.match(rf"(?:[\s{RAISED}{LOWERED}]*[^\s{RAISED}{LOWERED}]){{{under[-1]}}}", base.text)):
        base.text = policy.glossed(word[0], "".join(gloss.text.split())) + base.text[word.end() :]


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
