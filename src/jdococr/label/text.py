"""Writing a page's label according to the transcription policy."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from jdococr.label.order import find_furniture, in_certain_order, require_table_order
from jdococr.label.reasons import Declined
from jdococr.layout.cells import AMOUNT
from jdococr.layout.glyphs import SIDEWAYS, Glyph
from jdococr.layout.page import (
    BODY,
    RUBY,
    SUP_END,
    SUP_START,
    Item,
    Line,
    PageLayout,
    Table,
    mostly_vertical,
    separator,
    without_marks,
)
from jdococr.pages.transcription import FOOTER, HEADER, Policy

_RUBY_TEXT = re.compile(r"[\u3041-\u30ff\s]+|[・、•●○◦﹅﹆丶\s]+")
_KANA = re.compile(r"[\u3041-\u30fa]")


def transcribe(layout: PageLayout, glyphs: Sequence[Glyph], policy: Policy) -> tuple[str, bool]:
    """Return the page's label, and whether the page is vertical."""
    if any(glyph.rotation > SIDEWAYS for glyph in glyphs):
        raise Declined("order", "some text is upside down or askew")
    ruby = [line for line in layout.lines if line.role == RUBY]
    if odd := next((line for line in ruby if not _RUBY_TEXT.fullmatch(line.text)), None):
        raise Declined("order", f"{odd.text[:12]} is set like ruby")
    layout = replace(layout, items=[item for item in layout.items if item not in ruby])
    vertical = mostly_vertical(layout.items)
    before, after, body = find_furniture(layout, vertical)
    ordered = in_certain_order(body, layout, vertical)
    _require_complete([*before, *ordered, *after, *ruby], glyphs)
    for table in (item for item in ordered if isinstance(item, Table)):
        require_table_order(table, glyphs)
    lines = [item for item in ordered if isinstance(item, Line)]
    # Ruby is inserted from each line's end to its start, so that earlier offsets stay valid.
    ruby = [line for line in ruby if not any(line in item.ruby for item in ordered if isinstance(item, Table))]
    for line in sorted(ruby, key=lambda line: -line.span.x0) if policy.ruby != "omit" else ():
        _add_ruby(line, lines, policy)
    headers = [(HEADER, line.text) for line in before]
    footers = [(FOOTER, line.text) for line in after]
    return without_marks(policy.label([*headers, *_paragraphs(ordered, policy), *footers])), vertical


def _require_complete(items: Sequence[Item], glyphs: Sequence[Glyph]) -> None:
    """Decline the page unless the items hold exactly the glyphs' characters."""
    texts = (item.text if isinstance(item, Line) else "".join(map("".join, item.rows)) for item in items)
    written = Counter("".join(without_marks("".join(texts)).split()))
    drawn = Counter("".join(glyph.text for glyph in glyphs))
    if lost := list((drawn - written) + (written - drawn)):
        raise Declined("order", f"{''.join(lost[:12])} found no place")


def _add_ruby(ruby: Line, lines: list[Line], policy: Policy) -> None:
    """Insert the ruby into its base line, after the last character beside it that is not kana."""
    beside = [line for line in lines if line.span.overlap(ruby.box.turned(line.vertical))[0] > 0]
    if not beside or not _KANA.search(ruby.text):
        return
    base = min(beside, key=lambda line: abs(line.span.y0 - ruby.box.turned(line.vertical).y1))
    span = ruby.box.turned(base.vertical)
    characters = [(glyph.box.turned(base.vertical), text) for glyph in base.glyphs for text in glyph.text]
    under = [box.overlap(span)[0] > 0.25 * base.size and not _KANA.match(text) for box, text in characters]
    count = max((number for number, is_under in enumerate(under, 1) if is_under), default=0)
    if count and (word := re.match(rf"(?:[\s{SUP_START}{SUP_END}]*[^\s{SUP_START}{SUP_END}]){{{count}}}", base.text)):
        base.text = policy.with_ruby(word[0], "".join(ruby.text.split())) + base.text[word.end() :]


def _paragraphs(items: Sequence[Item], policy: Policy) -> Iterator[tuple[str, str]]:
    text, last = "", None
    for item in items:
        if isinstance(item, Line) and last and _continues(last, item):
            text += separator(text, item.text) + item.text
        else:
            yield BODY, text
            text = item.text if isinstance(item, Line) else policy.table(item.rows)
        last = item if isinstance(item, Line) and item.span.width > 8 * item.size else None
    yield BODY, text


def _continues(last: Line, line: Line) -> bool:
    """A line that fills its column continues, unless it ends a sentence and the next looks like a paragraph's start."""
    is_start = abs(line.indent - last.indent) > 0.5 * line.size or line.text[0] in "「（" or "　" in line.text[:5]
    # A row of a price list ends in an amount at the margin.
    is_full = last.room < 1.2 * last.size and not AMOUNT.fullmatch(last.text.partition("　")[2].rpartition("　")[2])
    return is_full and abs(last.size - line.size) < 0.3 and not (last.text[-1] in "。」" and is_start)
