"""How a document is set, and what that says of where a line was meant to end. Lengths are in ems."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from jdococr.corpus.document import EXACT, ParsedDocument
from jdococr.corpus.rules import patterns
from jdococr.layout.page import WIDE, Line

# Rules against starting a line with punctuation push a character or two onto the next.
_PUSHED = 2.2
_SHORTEST_MEASURE, _USUAL_PITCH = 6, 1.8
_UNBREAKABLE = re.compile(r"[「『（(]*.[!-~\u00c0-\u024f]*[、。，．）」』ーぁぃぅぇぉっゃゅょァィゥェォッャュョ々・]*")


class Setting:
    def __init__(self, document: ParsedDocument, body_size: float) -> None:
        self.body_size, self.slack = body_size, document.slack
        # From one line to the next, and the step beyond which space has been put in.
        self.pitch = _pitch(document, body_size)
        self.spaced = (1.2 if document.geometry == EXACT else 1.45) * self.pitch
        # The lines that reach the end of their column.
        self.full = {line for layout in document.layouts for line in _full(layout.lines)}
        if document.geometry == EXACT:
            self.full -= set(_only_the_longest(document, self.full))

    def same_size(self, one: Line, other: Line) -> bool:
        """A line of Latin letters in Japanese text is often a little larger or smaller."""
        is_japanese = WIDE.match(one.text[-1]) and WIDE.match(other.text[0])
        return abs(one.size - other.size) <= max(1.4 * self.slack, 0 if is_japanese else 0.09) * max(
            one.size, other.size
        )

    def break_was_meant(self, last: Line, line: Line) -> bool:
        """Whether the next line's first word would have fitted."""
        if last in self.full:
            return False
        word = _UNBREAKABLE.match(line.text)
        needed = sum(1 if WIDE.match(character) else 0.6 for character in (word[0] if word else ""))
        needed = needed + 0.3 if patterns.SENTENCE_END.search(last.text) else max(_PUSHED, needed + 1)
        return last.span.width < _SHORTEST_MEASURE * last.size or last.room > needed * last.size


def _full(lines: list[Line]) -> Iterator[Line]:
    """Beside a figure or in a quotation the measure is shorter, and shows in neighbours that end together."""
    yield from (
        line for line in lines if line.room < 0.7 * line.size and line.span.width >= _SHORTEST_MEASURE * line.size
    )
    for one, other in pairwise(lines):
        together = abs(one.span.x1 - other.span.x1) < 0.6 * one.size and other.span.y0 > one.span.y0
        unfinished = not patterns.SENTENCE_END.search(one.text) and not patterns.ITEM.match(other.text)
        is_prose = min(one.span.width, other.span.width) > 7.5 * one.size and patterns.PUNCTUATION.search(
            one.text + other.text
        )
        if together and unfinished and is_prose:
            yield from (one, other)


def _only_the_longest(document: ParsedDocument, full: set[Line]) -> Iterator[Line]:
    """On a page of short lines the longest sets the column's end, far short of where the other pages have it."""
    measures = Counter(round(line.indent + line.span.width) for line in full)
    usual = max(sorted(measures), key=measures.__getitem__, default=0)
    for layout in document.layouts:
        own = [line for line in layout.lines if line in full]
        ends = [line.span.x1 for line in own]
        for line, end in zip(own, ends, strict=True):
            if sum(abs(other - end) < line.size for other in ends) == 1:
                line.room = max(line.room, usual - line.indent - line.span.width)
                if line.room > line.size:
                    yield line


def _pitch(document: ParsedDocument, body_size: float) -> float:
    steps = []
    for layout in document.layouts:
        for one, other in pairwise(layout.lines):
            step, is_text = (
                (other.span.y0 - one.span.y0) / one.size,
                abs(one.size / body_size - 1) < 0.05 + document.slack,
            )
            if is_text and one.room < 2 * one.size and 0.8 < step < 4:
                steps.append(step)
    return sorted(steps)[len(steps) // 2] if steps else _USUAL_PITCH
