"""A document's line pitch and column widths, which tell a wrapped line from a hard break. Lengths are in ems."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from statistics import median_high

from jdococr.corpus.document import EXACT, MEASURED, ParsedDocument
from jdococr.corpus.rules import patterns
from jdococr.layout.page import CJK, Line, width_in_ems

# Kinsoku rules forbid punctuation at a line's start, and so push a character or two onto the next line.
_MAX_PUSHED = 2.2
_MIN_COLUMN, _DEFAULT_PITCH = 6, 1.8
_UNBREAKABLE = re.compile(r"[「『（(]*.[!-~\u00c0-\u024f]*[、。，．）」』ーぁぃぅぇぉっゃゅょァィゥェォッャュョ々・]*")


class Spacing:
    def __init__(self, document: ParsedDocument, body_size: float) -> None:
        self.body_size, self.tolerance = body_size, document.tolerance
        self.is_measured = document.geometry == MEASURED
        # The pitch is the usual step from one line to the next. A step above `max_step` has extra space in it.
        self.pitch = _pitch(document, body_size)
        self.max_step = (1.2 if document.geometry == EXACT else 1.45) * self.pitch
        # These lines reach the end of their column.
        self.full = {line for layout in document.layouts for line in _full_lines(layout.lines)}
        if document.geometry == EXACT:
            self.full -= set(_falsely_full(document, self.full))
        pairs = (pair for layout in document.layouts for pair in pairwise(layout.lines))
        self._wrapped_steps = Counter(
            (line.size, round((other.span.y0 - line.span.y0) / other.size, 1))
            for line, other in pairs
            if line in self.full and patterns.PUNCTUATION.search(line.text) and line.text[-1] not in "。．.:："
        )
        self.listed = {line for layout in document.layouts for line in _short_list(layout.lines)}
        # Verse has hardly any full stops or full lines, and its longest lines are not wrapped either.
        lines = [line for layout in document.layouts for line in layout.lines]
        stops = sum(bool(re.search(r"[。．]|\.(?: |$)", line.text)) for line in lines)
        self.is_verse = len(lines) >= 12 and stops < 0.03 * len(lines) and len(self.full) < 0.15 * len(lines)

    def same_size(self, line: Line, other: Line) -> bool:
        """Compare two font sizes. A Latin line in Japanese text is often a little larger or smaller."""
        is_japanese = CJK.match(line.text[-1]) and CJK.match(other.text[0])
        max_share = max(1.4 * self.tolerance, 0 if is_japanese else 0.09)
        is_same = abs(line.size - other.size) <= max_share * max(line.size, other.size)
        if is_same or not self.is_measured or min(len(line.text), len(other.text)) < 8:
            return is_same
        # An OCR engine's box grows with a line's skew, but the advance from one character to the next does not.
        return 0.85 < (line.span.width / width_in_ems(line.text)) / (other.span.width / width_in_ems(other.text)) < 1.18

    def is_leading(self, last: Line, step: float) -> bool:
        """Return whether a wide step is within a sentence, as in a part that has its own line pitch."""
        is_usual = step < 3.5 and self._wrapped_steps[last.size, round(step, 1)] >= 3
        return is_usual and last in self.full and not patterns.SENTENCE_END.search(last.text)

    def is_hard_break(self, last: Line, line: Line) -> bool:
        """Return whether the break was intended, because the next line's first word would have fitted."""
        if (self.is_verse or last in self.listed) and line.indent < last.indent + 1.5 * line.size:
            return True
        if last in self.full:
            return False
        word = _UNBREAKABLE.match(line.text)
        needed = sum(1 if CJK.match(character) else 0.6 for character in (word[0] if word else ""))
        needed = needed + 0.3 if patterns.SENTENCE_END.search(last.text) else max(_MAX_PUSHED, needed + 1)
        return last.span.width < _MIN_COLUMN * last.size or last.room > needed * last.size


def _full_lines(lines: list[Line]) -> Iterator[Line]:
    """Yield the lines that fill their column. By a figure or in a quotation, neighbours that end together show it."""
    yield from (line for line in lines if line.room < 0.7 * line.size and line.span.width >= _MIN_COLUMN * line.size)
    for line, other in pairwise(lines):
        together = abs(line.span.x1 - other.span.x1) < 0.6 * line.size and other.span.y0 > line.span.y0
        unfinished = not patterns.SENTENCE_END.search(line.text) and not patterns.ITEM.match(other.text)
        are_long = min(line.span.width, other.span.width) > 7.5 * line.size
        if (
            together
            and unfinished
            and are_long
            and line.role == other.role
            and patterns.PUNCTUATION.search(line.text + other.text)
        ):
            yield from (line, other)


def _short_list(lines: list[Line]) -> list[Line]:
    """Return a page's lines if they are few, short and without punctuation, as a slide's unwrapped lines are."""
    is_list = len(lines) < 12 and all(
        x.span.width < 12 * x.size and not patterns.PUNCTUATION.search(x.text) for x in lines
    )
    return lines if is_list and any(a.size != b.size for a, b in pairwise(lines)) else []


def _falsely_full(document: ParsedDocument, full: set[Line]) -> Iterator[Line]:
    """Yield lines that are only the longest on a page of short lines, and set their `room` from the other pages."""
    widths = Counter(round(line.indent + line.span.width) for line in full)
    common = max(sorted(widths), key=widths.__getitem__, default=0)
    for layout in document.layouts:
        lines = [line for line in layout.lines if line in full]
        ends = [line.span.x1 for line in lines]
        for line, end in zip(lines, ends, strict=True):
            if sum(abs(other - end) < line.size for other in ends) == 1:
                line.room = max(line.room, common - line.indent - line.span.width)
                if line.room > line.size:
                    yield line


def _pitch(document: ParsedDocument, body_size: float) -> float:
    steps = []
    for layout in document.layouts:
        for line, other in pairwise(layout.lines):
            step = (other.span.y0 - line.span.y0) / line.size
            is_text = abs(line.size / body_size - 1) < 0.05 + document.tolerance
            if is_text and line.room < 2 * line.size and 0.8 < step < 4:
                steps.append(step)
    return median_high(steps) if steps else _DEFAULT_PITCH
