"""Lines become paragraphs. One goes on across columns and pages, past whatever was set in between."""

import re
from collections.abc import Sequence
from itertools import pairwise

from jdococr.corpus.document import TABLE, Block, ParsedDocument
from jdococr.corpus.rules import patterns
from jdococr.corpus.rules.setting import Setting
from jdococr.layout.page import BODY, CAPTION, NOTE, Line, Table, glue

_HYPHENATED = re.compile(r"[A-Za-z]{2,}-[a-z]{2,}")
# A sentence may wait so long for figures and tables to pass.
_MAX_PAGES_BETWEEN = 3


def blocks_of(document: ParsedDocument, body_size: float) -> list[Block]:
    """Notes come last."""
    setting = Setting(document, body_size)
    text: list[Block] = []
    notes: list[Block] = []
    # The paragraph that may have been interrupted, and the page of each block's last line.
    waiting, pages = None, dict[Block, int]()
    for layout in document.layouts:
        for item in layout.items:
            if isinstance(item, Table):
                text.append(Block(TABLE, layout.number, table=item))
                continue
            blocks = notes if item.role == NOTE else text
            if blocks and blocks[-1].lines and _goes_on(blocks[-1], item, pages[blocks[-1]] != layout.number, setting):
                block = blocks[-1]
            elif waiting and layout.number - pages[waiting] <= _MAX_PAGES_BETWEEN and _resumes(waiting, item, setting):
                block = waiting
            else:
                is_caption = item.role == BODY and patterns.CAPTION.match(item.text)
                blocks.append(block := Block(CAPTION if is_caption else item.role, layout.number))
            block.lines.append(item)
            pages[block] = layout.number
            if block.role not in (NOTE, CAPTION) and item.size > (1 - setting.slack) * body_size:
                waiting = block if block.role == BODY else None
    compounds = {word.lower() for block in pages for line in block.lines for word in _HYPHENATED.findall(line.text)}
    for block in pages:
        block.text = _joined(block.lines, compounds)
    return [*text, *notes]


def _goes_on(block: Block, line: Line, new_page: bool, setting: Setting) -> bool:
    last, size = block.lines[-1], line.size
    if line.paragraph is not None and line.paragraph == last.paragraph and not new_page:
        return True
    if last.role != line.role or last.vertical != line.vertical or not setting.same_size(last, line):
        return False
    step = (line.span.y0 - last.span.y0) / size
    is_below = not new_page and step > 0.5 and line.span.common(last.span)[0] > -3 * size
    if line.role == NOTE:
        # A line of a note may well start with a figure.
        if patterns.NOTE_LABEL.match(line.text) and (not line.text[0].isdigit() or setting.break_was_meant(last, line)):
            return False
        return step < 1.3 * setting.pitch if is_below else not patterns.SENTENCE_END.search(last.text)
    if is_below and (line.paragraph is not None or step > setting.spaced):
        # Only a figure's worth of space may have a sentence go on after it.
        return step > 4 * setting.pitch and block.role == BODY and _resumes(block, line, setting)
    if size > (1.1 + setting.slack) * setting.body_size:  # a title is broken where it looks well
        is_broken = last in setting.full or last.indent > size or last.room < 2 * size
        return is_below and is_broken and not patterns.ITEM.match(line.text)
    if (block.role == CAPTION and not is_below) or setting.break_was_meant(last, line) or _is_heading(block, line):
        return False
    if patterns.SENTENCE_END.search(last.text):
        return _goes_on_after_a_stop(
            block, line, line.span.x0 - last.span.x0 if is_below else line.indent - last.indent
        )
    # An item of a list may reach the line's end without a stop, as where a price is set there.
    could_end = line.indent < last.indent - size / 2 or last.room > 0.9 * size or "　" in last.text[-8:]
    return not (could_end and patterns.ITEM.match(line.text))


def _is_heading(block: Block, line: Line) -> bool:
    """A single line of another weight, which is nearly as long as the measure only by chance."""
    first, *rest = block.lines
    return (
        not rest
        and first.weight != line.weight
        and (first.room > 0.9 * line.size or not patterns.PUNCTUATION.search(first.text))
    )


def _goes_on_after_a_stop(block: Block, line: Line, shift: float) -> bool:
    """A sentence has ended just at the end of the line. `shift` is how much later the next one starts."""
    last, shift = block.lines[-1], shift / line.size
    if _starts_something(line) or line.text[0] in "「『" or line.weight > last.weight:
        return False
    if len(block.lines) > 1:
        return abs(shift) < 0.5
    # After an indented first line, an equally indented one is another first line. An item's later lines hang.
    starts_alike = abs(shift) < 0.5 and 0.7 < last.indent / last.size < 1.3
    return not starts_alike and (-2 < shift < 0.5 or bool(patterns.ITEM.match(last.text)))


def _resumes(block: Block, line: Line, setting: Setting) -> bool:
    last = block.lines[-1]
    alike = line.role == BODY and line.vertical == last.vertical and line.weight <= last.weight
    # An engine's paragraph of one line does not show where its column ends.
    was_cut = (len(block.lines) > 1 or last.paragraph is None) and not setting.break_was_meant(last, line)
    is_open = not patterns.SENTENCE_END.search(last.text) and not _starts_something(line)
    return alike and setting.same_size(last, line) and was_cut and is_open


def _starts_something(line: Line) -> bool:
    return bool(patterns.ITEM.match(line.text) or patterns.CAPTION.match(line.text))


def _joined(lines: Sequence[Line], compounds: set[str]) -> str:
    """A hyphen at a line's end goes, unless the document has that word with one elsewhere."""
    parts = [lines[0].text]
    for last, line in pairwise(lines):
        if last.text.endswith("-"):
            word = last.text.split()[-1].lstrip("(") + re.split("[^a-z]", line.text)[0]
            if _HYPHENATED.fullmatch(word) and word.lower() not in compounds:
                parts[-1] = parts[-1][:-1]
        parts.append(glue(last.text, line.text) + line.text)
    return "".join(parts)
