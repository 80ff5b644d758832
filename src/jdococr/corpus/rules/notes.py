"""Footnotes and margin notes, which a page sets where they would interrupt a sentence."""

from collections.abc import Sequence

from jdococr.corpus.document import EXACT, GUESSED, ParsedDocument
from jdococr.corpus.rules import patterns
from jdococr.layout.flow import in_reading_order
from jdococr.layout.page import BODY, NOTE, Box, Item, Line, PageLayout, mostly_vertical

# Of the text's size.
_SMALL = 0.95


def order_and_mark_notes(document: ParsedDocument, body_size: float) -> None:
    small = (_SMALL if document.geometry == EXACT else 0.85) * body_size
    unfinished = False
    for layout in document.layouts:
        if document.geometry == EXACT:
            beside = _in_the_margin(layout, small)
            layout.items = in_reading_order([item for item in layout.items if item not in beside], layout.figures)
            for line in beside:
                line.role = NOTE
            layout.items += in_reading_order(list(beside))
        _mark_footnotes(layout, small, unfinished, document.geometry == GUESSED)
        notes = [line for line in layout.lines if line.role == NOTE]
        unfinished = bool(notes) and not patterns.SENTENCE_END.search(notes[-1].text)


def _in_the_margin(layout: PageLayout, small: float) -> dict[Line, None]:
    """Small type beyond either end of every line of the text."""
    vertical = mostly_vertical(item for item in layout.items if not isinstance(item, Line) or item.size >= small)
    text = [item.box.turned(vertical) for item in layout.items if not isinstance(item, Line) or item.size >= small]
    if not text or (frame := Box.around(text)).width < 10 * small:
        return {}
    pieces = [line for line in layout.lines if line.size < small]
    outside = [line for line in pieces if line.box.turned(vertical).common(frame)[0] < -0.4 * line.size]
    # A line of small type may come in pieces, one of which reaches past the text.
    within = [line for line in pieces if line not in outside]
    outside = [line for line in outside if not any(_same_line(line, other) for other in within)]
    # Numbers of lines or of equations belong where they are.
    return dict.fromkeys(outside) if any(sum(map(str.isalpha, line.text)) > 3 for line in outside) else {}


def _same_line(line: Line, other: Line) -> bool:
    along, across = line.span.common(other.span)
    return (
        line.vertical == other.vertical
        and across > 0.8 * line.size
        and along > -1.6 * line.size
        and line.size == other.size
    )


def _mark_footnotes(layout: PageLayout, small: float, unfinished: bool, plain_text: bool) -> None:
    """Small type that nothing larger follows in its column, from a label or a rule onwards."""
    lines, under_way = layout.lines, False
    larger = [item for item in layout.items if not isinstance(item, Line) or item.size >= small]
    for index, line in enumerate(lines):
        label = patterns.NOTE_LABEL.match(line.text)
        if plain_text:  # sizes are not known, so only an unmistakable label at the page's end will do
            is_last = len(lines) - index <= 6 and index > 0
            under_way = bool(
                label and is_last and label[0][0] in "※*＊†注（(" and not label[0].strip("()（） 　").isdigit()
            )
        elif (
            line.role != BODY
            or line.size >= small
            or not larger
            or not _is_at_the_foot(line, larger)
            or any(line.box.share_in(figure) > 0.7 for figure in layout.figures)
        ):
            under_way = False
            continue
        else:
            under_way = under_way or bool(label) or unfinished or _is_under_a_rule(line, layout.rules)
        if under_way and not patterns.CAPTION.match(line.text):
            line.role = NOTE


def _is_at_the_foot(line: Line, larger: Sequence[Item]) -> bool:
    """A vertical page may have its notes lying down at the bottom."""
    own = line.span
    spans = (item.box.turned(line.vertical) for item in larger)
    return not any(span.y1 > own.y1 and span.common(own)[0] > 0 for span in spans)


def _is_under_a_rule(line: Line, rules: Sequence[Box]) -> bool:
    own, spans = line.span, (rule.turned(line.vertical) for rule in rules)
    return any(0 <= own.y0 - s.y0 < 2.5 * line.size and s.width > 4 * line.size and s.common(own)[0] > 0 for s in spans)
