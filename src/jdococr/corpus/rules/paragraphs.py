"""Joining lines into paragraphs. A paragraph continues across columns and pages, and past figures and tables."""

import re
from collections.abc import Sequence
from itertools import pairwise

from jdococr.corpus.document import EXACT, TABLE, Block, ParsedDocument
from jdococr.corpus.rules import patterns
from jdococr.corpus.rules.code import code_text
from jdococr.corpus.rules.spacing import Spacing
from jdococr.layout.figure_text import CAPTION_START, REMARK_START
from jdococr.layout.page import BODY, CAPTION, CODE, NOTE, Line, Table, separator

_HYPHENATED = re.compile(r"[A-Za-z]{2,}-[a-z]{2,}")
# Figures and tables may interrupt a sentence for this many pages.
_MAX_PAGES_BETWEEN = 3


def build_blocks(document: ParsedDocument, body_size: float) -> list[Block]:
    """Group the document's lines and tables into blocks. The notes come last."""
    spacing = Spacing(document, body_size)
    text: list[Block] = []
    notes: list[Block] = []
    # `pending` is the paragraph that may have been interrupted. `pages` has the page of each block's last line.
    pending, pages = None, dict[Block, int]()
    for layout in document.layouts:
        for item in layout.items:
            if isinstance(item, Table):
                text.append(Block(TABLE, layout.number, table=item))
                continue
            blocks = notes if item.role == NOTE else text
            last = blocks[-1] if blocks else None
            if last and last.lines and _continues(last, item, pages[last] != layout.number, spacing):
                block = last
            elif (
                pending
                and _is_interrupted(pending, last, item, layout.number - pages[pending], spacing)
                and _resumes(pending, item, spacing)
            ):
                block = pending
            else:
                is_caption = item.role == BODY and CAPTION_START.match(item.text)
                blocks.append(block := Block(CAPTION if is_caption else item.role, layout.number))
            block.lines.append(item)
            pages[block] = layout.number
            # Only a figure's or a table's own text may interrupt a sentence. An OCR engine's sizes are too rough to
            # show that text, so there its order is kept.
            is_small = document.geometry == EXACT and item.size < (1 - spacing.tolerance) * body_size
            is_aside = is_small or REMARK_START.match(block.lines[0].text) or layout.is_in_figure(item)
            if block.role not in (NOTE, CAPTION) and (block is pending or block.role == CODE or not is_aside):
                pending = block if block.role == BODY else None
    compounds = {word.lower() for block in pages for line in block.lines for word in _HYPHENATED.findall(line.text)}
    for block in pages:
        block.text = code_text(block.lines) if block.role == CODE else _join_text(block.lines, compounds)
    return [*text, *notes]


def _continues(block: Block, line: Line, new_page: bool, spacing: Spacing) -> bool:
    last, size = block.lines[-1], line.size
    if line.paragraph is not None and line.paragraph == last.paragraph and not new_page:
        return True
    if CODE in (last.role, line.role):
        return last.role == line.role and (new_page or line.span.y0 - last.span.y0 < 4 * size)
    # A tagged PDF says which lines are one paragraph, but an author may also have ended a line by hand.
    if line.tag and line.tag == last.tag and line.role == last.role and not new_page and last in spacing.full:
        return True
    is_turned = (last.vertical, last.flipped) != (line.vertical, line.flipped)
    if last.role != line.role or is_turned or not spacing.same_size(last, line):
        return False
    step = (line.span.y0 - last.span.y0) / size
    is_below = not new_page and step > 0.5 and line.span.overlap(last.span)[0] > -3 * size
    if line.role == NOTE:
        # A line in the middle of a note may also start with a digit.
        if patterns.NOTE_LABEL.match(line.text) and (not line.text[0].isdigit() or spacing.is_hard_break(last, line)):
            return False
        return step < 1.3 * spacing.pitch if is_below else not patterns.SENTENCE_END.search(last.text)
    if is_below and (line.paragraph is not None or (step > spacing.max_step and not spacing.is_leading(last, step))):
        # A sentence continues after a gap only if the gap is large enough for a figure.
        return step > 4 * spacing.pitch and block.role == BODY and _resumes(block, line, spacing)
    if size > (1.1 + spacing.tolerance) * spacing.body_size:  # A title is wrapped wherever it looks good.
        is_broken = last in spacing.full or last.indent > size or last.room < 2 * size
        return is_below and is_broken and not patterns.ITEM.match(line.text)
    if (block.role == CAPTION and not is_below) or spacing.is_hard_break(last, line) or _is_heading(block, line):
        return False
    if _stands_alone(block, line):
        return False
    if patterns.SENTENCE_END.search(last.text):
        shift = line.span.x0 - last.span.x0 if is_below else line.indent - last.indent
        return _continues_after_stop(block, line, shift / size)
    first = block.lines[0]
    if (
        patterns.ITEM.match(first.text)
        and patterns.ITEM.match(line.text)
        and abs(line.indent - first.indent) < size / 4
    ):
        return False
    # A list item may fill its line and have no full stop, as when it ends in a price.
    could_end = line.indent < last.indent - size / 2 or last.room > 0.9 * size or "　" in last.text[-8:]
    return not (could_end and patterns.ITEM.match(line.text))


def _is_interrupted(block: Block, last: Block | None, line: Line, pages_since: int, spacing: Spacing) -> bool:
    """Return whether something came between the block and the line. Blank space does, if sizes are only measured."""
    is_right_below = block is last and not pages_since and line.span.y0 > block.lines[-1].span.y0
    return pages_since <= _MAX_PAGES_BETWEEN and not (is_right_below and not spacing.is_measured)


def _is_heading(block: Block, line: Line) -> bool:
    """Return whether the block is a line or two of another weight, which nearly fill their column only by chance."""
    last = block.lines[-1]
    if len(block.lines) > 2 or any(own.weight == line.weight for own in block.lines):
        return False
    is_indented = line.indent > last.indent + line.size / 2 and last.weight > line.weight
    return last.room > 0.9 * line.size or is_indented or not patterns.PUNCTUATION.search(last.text)


def _stands_alone(block: Block, line: Line) -> bool:
    """Return whether the block or the next line is a title or a caption, and the line before it only nearly full."""
    last, size = block.lines[-1], line.size
    if last.text[-1].isdigit() and patterns.LEADER.search(last.text):  # This is an entry of a table of contents.
        return True
    if len(block.lines) == 1 and patterns.BRACKETED.fullmatch(last.text):
        return last.room > 0.5 * size or line.indent > last.indent + 0.5 * size
    is_finished = last.room > 0.9 * size or bool(patterns.SENTENCE_END.search(last.text))
    is_level = len(block.lines) > 1 and abs(line.indent - last.indent) < 0.3 * size
    if patterns.BRACKETED.fullmatch(line.text) and not is_level:
        return is_finished or line.indent > 6 * size or last.indent > 6 * size
    # A date or a name at the right margin ends where a full line would.
    if len(block.lines) == 1 and last.indent > 8 * size and not patterns.PUNCTUATION.search(last.text):
        return last.indent - line.indent > 3 * size or not patterns.PUNCTUATION.search(line.text)
    # A paragraph's first line is indented by one or two ems. A title or a date is set in further.
    return len(block.lines) == 1 and last.indent - line.indent > 1.6 * size and last.room > 0.9 * size


def _continues_after_stop(block: Block, line: Line, shift: float) -> bool:
    """Decide after a full line that ends a sentence. The next line starts `shift` ems further in."""
    last = block.lines[-1]
    if _starts_block(line) or line.text[0] in "「『" or line.weight > last.weight:
        return False
    if len(block.lines) > 1:
        return abs(shift) < 0.5
    # After an indented first line, an equally indented one is another first line. An item's later lines hang.
    starts_alike = abs(shift) < 0.5 and 0.7 < last.indent / last.size < 1.3
    return not starts_alike and (-2 < shift < 0.5 or bool(patterns.ITEM.match(last.text)))


def _resumes(block: Block, line: Line, spacing: Spacing) -> bool:
    last = block.lines[-1]
    is_same_style = line.role == BODY and line.vertical == last.vertical and line.weight <= last.weight
    # An OCR engine's paragraph of one line does not show where its column ends.
    was_wrapped = (len(block.lines) > 1 or last.paragraph is None) and not spacing.is_hard_break(last, line)
    is_open = not patterns.SENTENCE_END.search(last.text) and last.text[-1] not in ":：" and not _starts_block(line)
    return is_same_style and spacing.same_size(last, line) and was_wrapped and is_open and not _is_labels(last)


def _starts_block(line: Line) -> bool:
    return bool(patterns.ITEM.match(line.text) or CAPTION_START.match(line.text)) or _is_labels(line)


def _is_labels(line: Line) -> bool:
    """A row of labels above a table may reach from margin to margin, but it is not part of a sentence."""
    return line.text.count("　") > 1 and not patterns.PUNCTUATION.search(line.text)


def _join_text(lines: Sequence[Line], compounds: set[str]) -> str:
    """Join the lines. A hyphen at a line's end is dropped, unless the document hyphenates that word elsewhere."""
    parts = [lines[0].text]
    for last, line in pairwise(lines):
        if last.text.endswith("-"):
            word = last.text.split()[-1].lstrip("(") + re.split("[^a-z]", line.text)[0]
            if _HYPHENATED.fullmatch(word) and word.lower() not in compounds:
                parts[-1] = parts[-1][:-1]
        parts.append(separator(last.text, line.text) + line.text)
    return "".join(parts)
