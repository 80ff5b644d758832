"""Finding code, which is set in a monospaced font and keeps its line breaks and indents."""

import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from jdococr.corpus.document import ParsedDocument
from jdococr.corpus.rules import patterns
from jdococr.layout.glyphs import Glyph
from jdococr.layout.page import BODY, CJK, CODE, Line

_LATIN = re.compile("[0-9A-Za-z]")


def mark_code(document: ParsedDocument, body_size: float) -> None:
    lines = [line for layout in document.layouts for line in layout.lines if line.role == BODY]
    # A document that sets all its Latin in one monospaced font gives no evidence.
    if not any(
        _LATIN.search(line.text) and not all(g.monospace for g in _latin(line) or line.glyphs) for line in lines
    ):
        return
    for index, line in enumerate(lines):
        last = lines[index - 1] if index else None
        latin = _latin(line)
        if sum(glyph.monospace for glyph in latin) <= 0.9 * len(latin) or line.size > 1.1 * body_size or line.vertical:
            continue
        follows_code = last is not None and last.role == CODE and 0 < line.span.y0 - last.span.y0 < 2.2 * line.size
        # A sentence may quote code, and may wrap so that a line has nothing else.
        is_wrapped = last is not None and last.role != CODE and _wraps_into(last, line)
        japanese = [glyph for glyph in line.glyphs if CJK.match(glyph.text)]
        starts_as_code = _without_line_number(line)[0].monospace and line.text[0] not in patterns.BULLETS
        is_sentence = bool(japanese) and (patterns.PUNCTUATION.search(line.text[-1]) or line.room < line.size)
        is_mostly_code = len(japanese) < len(latin) and not any(g.text in "、。，．" for g in japanese)
        if not is_wrapped and starts_as_code and (not japanese or follows_code or (is_mostly_code and not is_sentence)):
            line.role = CODE
    # A line that is all Japanese, such as a comment, is code if it stands between two lines of code.
    for before, line, after in zip(lines, lines[1:], lines[2:], strict=False):
        is_tight = all(0 < b.span.y0 - a.span.y0 < 1.8 * line.size for a, b in ((before, line), (line, after)))
        if (
            before.role == after.role == CODE
            and is_tight
            and not _LATIN.search(line.text)
            and line.indent >= before.indent - 1
        ):
            line.role = CODE


def code_text(lines: Sequence[Line]) -> str:
    """Return the lines with the spaces and blank lines that their positions show."""
    widths = [glyph.box.width for line in lines for glyph in line.glyphs if glyph.monospace and glyph.text.isascii()]
    width = median(widths or [lines[0].size / 2]) or 1
    steps = [b.span.y0 - a.span.y0 for a, b in pairwise(lines)]
    pitch, left = min((step for step in steps if step > lines[0].size / 2), default=0), min(x.indent for x in lines)
    texts = []
    for line, step in zip(lines, [0, *steps], strict=True):
        texts += [""] * (pitch > 0 and step > 1.8 * pitch)
        gaps = [line.indent - left, *(b.box.x0 - a.box.x1 for a, b in pairwise(line.glyphs))]
        texts.append("".join(" " * round(gap / width) + g.text for gap, g in zip(gaps, line.glyphs, strict=True)))
    return "\n".join(texts)


def _latin(line: Line) -> list[Glyph]:
    return [glyph for glyph in _without_line_number(line) if glyph.text.isascii()]


def _without_line_number(line: Line) -> Sequence[Glyph]:
    first = next((n for n, glyph in enumerate(line.glyphs) if glyph.monospace or not glyph.text.isdigit()), 0)
    return line.glyphs[first:]


def _wraps_into(last: Line, line: Line) -> bool:
    is_next = line.span.y0 - last.span.y0 < 2 * last.size and line.indent < last.indent + 1.5 * line.size
    first_word = line.span.width * len(line.text.split()[0]) / len(line.text)
    return is_next and last.room < max(last.size, min(first_word, 6 * last.size)) and last.text[-1] not in "。．.:："
