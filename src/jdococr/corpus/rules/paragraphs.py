"""Lines become paragraphs. One goes on across columns and pages, past whatever was set in between."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from jdococr.corpus.document import EXACT, Block, Document
from jdococr.corpus.rules import patterns
from jdococr.pages.layout.sheet import BODY, CAPTION, NOTE, WIDE, Line, Table, glue

TABLE = "table"
# In ems. Rules against starting a line with punctuation push a character or two onto the next.
_PUSHED, _SHORTEST_MEASURE = 2.2, 6
_PUNCTUATED = re.compile("[、。，．]|, ")
_HYPHENATED = re.compile(r"[A-Za-z]{2,}-[a-z]{2,}")
_UNBREAKABLE = re.compile(r"[「『（(]*.[!-~\u00c0-\u024f]*[、。，．）」』ーぁぃぅぇぉっゃゅょァィゥェォッャュョ々・]*")


@dataclass(frozen=True)
class _Setting:
    """How the document is set."""

    body_size: float
    slack: float
    # From one line to the next, in ems.
    pitch: float
    # The lines that reach the end of their column.
    full: set[Line]


def blocks_of(document: Document, body_size: float) -> list[Block]:
    """Notes come last."""
    setting = _Setting(body_size, document.slack, _pitch(document, body_size), _full_lines(document))
    text: list[Block] = []
    notes: list[Block] = []
    # The paragraph that a figure, a table or the page's end may have interrupted, and the page of the last line.
    waiting, pages = None, dict[Block, int]()
    for sheet in document.sheets:
        for item in sheet.items:
            if isinstance(item, Table):
                text.append(Block(TABLE, sheet.number, rows=item.rows))
                continue
            blocks = notes if item.role == NOTE else text
            last = blocks[-1] if blocks and blocks[-1].lines else None
            if last and _goes_on(last, item, pages[last] != sheet.number, setting):
                block = last
            elif (
                waiting and item.role == BODY and sheet.number - pages[waiting] < 4 and _resumes(waiting, item, setting)
            ):
                block = waiting
            else:
                is_caption = item.role == BODY and patterns.CAPTION.match(item.text)
                block = Block(CAPTION if is_caption else item.role, sheet.number)
                blocks.append(block)
            block.lines.append(item)
            pages[block] = sheet.number
            if block.role not in (NOTE, CAPTION) and item.size > (1 - setting.slack) * body_size:
                waiting = block if block.role == BODY else None
    compounds = {
        word.lower() for sheet in document.sheets for line in sheet.lines for word in _HYPHENATED.findall(line.text)
    }
    for block in (*text, *notes):
        block.text = _joined(block.lines, compounds)
    return [*text, *notes]


def _goes_on(block: Block, line: Line, new_page: bool, setting: _Setting) -> bool:
    last, size = block.lines[-1], line.size
    if line.paragraph is not None and line.paragraph == last.paragraph and not new_page:
        return True
    if last.role != line.role or last.vertical != line.vertical or not _same_size(last, line, setting):
        return False
    step = (line.span.y0 - last.span.y0) / size
    is_below = not new_page and step > 0.5 and line.span.common(last.span)[0] > -3 * size
    if line.role == NOTE:
        if patterns.NOTE_LABEL.match(line.text) and (not line.text[0].isdigit() or _is_done(last, line, setting)):
            return False
        return step < 1.3 * setting.pitch if is_below else not patterns.SENTENCE_END.search(last.text)
    if is_below and (line.paragraph is not None or step > (1.2 if setting.slack < 0.1 else 1.45) * setting.pitch):
        # Only a figure's worth of space may have a sentence go on after it.
        return step > 4 * setting.pitch and block.role == BODY and _resumes(block, line, setting)
    if size > (1.1 + setting.slack) * setting.body_size:  # a title is broken where it looks well
        return (
            is_below
            and not patterns.ITEM.match(line.text)
            and (last in setting.full or last.indent > size or last.room < 2 * size)
        )
    if (block.role == CAPTION and not is_below) or _is_done(last, line, setting):
        return False
    if (
        last.weight != line.weight
        and len(block.lines) == 1
        and (last.room > 0.9 * size or not _PUNCTUATED.search(last.text))
    ):
        return False
    if not patterns.SENTENCE_END.search(last.text):
        return not (
            patterns.ITEM.match(line.text)
            and (line.indent < last.indent - size / 2 or last.room > 0.9 * size or "　" in last.text[-8:])
        )
    # A sentence has ended just at the end of the line.
    if (
        patterns.ITEM.match(line.text)
        or patterns.CAPTION.match(line.text)
        or line.text[0] in "「『"
        or line.weight > last.weight
    ):
        return False
    shift = (line.span.x0 - last.span.x0 if is_below else line.indent - last.indent) / size
    hangs = len(block.lines) == 1 and patterns.ITEM.match(last.text)
    return bool(hangs or -1.5 * (len(block.lines) == 1) - 0.5 < shift < 0.5) and not _starts_alike(
        block, shift, is_below
    )


def _starts_alike(block: Block, shift: float, is_below: bool) -> bool:
    """After an indented first line, an equally indented one is another first line."""
    first = block.lines[0]
    return len(block.lines) == 1 and abs(shift) < 0.5 and 0.7 < first.indent / first.size < 1.3


def _resumes(block: Block, line: Line, setting: _Setting) -> bool:
    last = block.lines[-1]
    return (
        last.vertical == line.vertical
        and _same_size(last, line, setting)
        and line.weight <= last.weight
        and (len(block.lines) > 1 or last.paragraph is None)
        and not _is_done(last, line, setting)
        and not (
            patterns.SENTENCE_END.search(last.text)
            or patterns.CAPTION.match(line.text)
            or patterns.ITEM.match(line.text)
        )
    )


def _same_size(one: Line, other: Line, setting: _Setting) -> bool:
    """A line of Latin letters in Japanese text is often a little larger or smaller."""
    mixed = (
        bool(WIDE.search(one.text)) != bool(WIDE.search(other.text))
        or not WIDE.match(one.text[-1])
        or not WIDE.match(other.text[0])
    )
    return abs(one.size - other.size) <= max(1.4 * setting.slack, 0.09 * mixed) * max(one.size, other.size)


def _is_done(last: Line, line: Line, setting: _Setting) -> bool:
    """Whether the next line's first word would have fitted, so that the break was meant."""
    if last.span.width < _SHORTEST_MEASURE * last.size:
        return last not in setting.full
    ended = bool(patterns.SENTENCE_END.search(last.text))
    word = _UNBREAKABLE.match(line.text)
    needed = sum(1 if WIDE.match(character) else 0.6 for character in (word[0] if word else ""))
    return (0 if last in setting.full else last.room / last.size) > (
        needed + 0.3 if ended else max(_PUSHED, needed + 1)
    )


def _full_lines(document: Document) -> set[Line]:
    """Beside a figure or in a quotation the measure is shorter, and shows in neighbours that end together."""
    full = set()
    for sheet in document.sheets:
        lines = sheet.lines
        for one, other in pairwise(lines):
            together = abs(one.span.x1 - other.span.x1) < 0.6 * one.size and other.span.y0 > one.span.y0
            unfinished = not patterns.SENTENCE_END.search(one.text) and not patterns.ITEM.match(other.text)
            if (
                together
                and unfinished
                and min(one.span.width, other.span.width) > 7.5 * one.size
                and _PUNCTUATED.search(one.text + other.text)
            ):
                full |= {one, other}
        full |= {
            line for line in lines if line.room < 0.7 * line.size and line.span.width >= _SHORTEST_MEASURE * line.size
        }
    if document.geometry == EXACT:
        full -= set(_only_the_longest(document, full))
    return full


def _only_the_longest(document: Document, full: set[Line]) -> Iterator[Line]:
    """On a page of short lines the longest sets the column's end, far short of where the other pages have it."""
    measures = Counter(round(line.indent + line.span.width) for line in full)
    usual = max(measures, key=measures.__getitem__, default=0)
    for sheet in document.sheets:
        own = [line for line in sheet.lines if line in full]
        for line in own:
            if sum(abs(other.span.x1 - line.span.x1) < line.size for other in own) == 1:
                line.room = max(line.room, usual - line.indent - line.span.width)
                if line.room > line.size:
                    yield line


def _pitch(document: Document, body_size: float) -> float:
    steps = sorted(
        (other.span.y0 - one.span.y0) / one.size
        for sheet in document.sheets
        for one, other in pairwise(sheet.lines)
        if abs(one.size - body_size) < (0.05 + document.slack) * body_size
        and one.room < 2 * one.size
        and 0.8 * one.size < other.span.y0 - one.span.y0 < 4 * one.size
    )
    return steps[len(steps) // 2] if steps else 1.8


def _joined(lines: Sequence[Line], compounds: set[str]) -> str:
    """A hyphen at a line's end goes, unless the document has that word with one elsewhere."""
    parts = [line.text for line in lines[:1]]
    for last, line in pairwise(lines):
        word = last.text.endswith("-") and _HYPHENATED.fullmatch(
            last.text.split()[-1].lstrip("(") + re.split("[^a-z]", line.text)[0]
        )
        if word and word[0].lower() not in compounds:
            parts[-1] = parts[-1][:-1]
        parts.append(glue(last.text, line.text) + line.text)
    return "".join(parts)
