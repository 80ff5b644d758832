"""Finding footnotes and margin notes, which would otherwise interrupt a sentence."""

from collections.abc import Sequence

from jdococr.corpus.document import EXACT, GUESSED, ParsedDocument
from jdococr.corpus.rules import patterns
from jdococr.layout.page import BODY, NOTE, Box, Item, Line, PageLayout, mostly_vertical
from jdococr.layout.reading_order import in_reading_order

# A note's font is smaller than this share of the body size.
_SMALL = 0.95


def order_and_mark_notes(document: ParsedDocument, body_size: float) -> None:
    small = (_SMALL if document.geometry == EXACT else 0.85) * body_size
    unfinished = False
    for layout in document.layouts:
        if document.geometry == EXACT:
            beside = _margin_notes(layout, small)
            layout.items = in_reading_order([item for item in layout.items if item not in beside], layout.figures)
            for line in beside:
                line.role = NOTE
            layout.items += in_reading_order(list(beside))
        _mark_footnotes(layout, small, unfinished, document.geometry == GUESSED)
        notes = [line for line in layout.lines if line.role == NOTE]
        unfinished = bool(notes) and not patterns.SENTENCE_END.search(notes[-1].text)


def _margin_notes(layout: PageLayout, small: float) -> dict[Line, None]:
    """Return the small lines that lie beyond the start or the end of every body line."""
    larger = [item for item in layout.items if not isinstance(item, Line) or item.size >= small]
    vertical = mostly_vertical(larger)
    if not larger or (frame := Box.around(item.box.turned(vertical) for item in larger)).width < 10 * small:
        return {}
    pieces = [line for line in layout.lines if line.size < small]
    outside = [line for line in pieces if line.box.turned(vertical).overlap(frame)[0] < -0.4 * line.size]
    # A line of small type may come in pieces, one of which reaches past the text.
    within = [line for line in pieces if line not in outside]
    outside = [line for line in outside if not any(_same_line(line, other) for other in within)]
    # Line numbers and equation numbers are not notes, and stay where they are.
    return dict.fromkeys(outside) if any(sum(map(str.isalpha, line.text)) > 3 for line in outside) else {}


def _same_line(line: Line, other: Line) -> bool:
    along, across = line.span.overlap(other.span)
    is_same_style = line.vertical == other.vertical and line.size == other.size
    return is_same_style and across > 0.8 * line.size and along > -1.6 * line.size


def _mark_footnotes(layout: PageLayout, small: float, unfinished: bool, plain_text: bool) -> None:
    """Mark small lines that nothing larger follows in their column, starting at a note's label or under a rule."""
    lines, in_note = layout.lines, False
    larger = [item for item in layout.items if not isinstance(item, Line) or item.size >= small]
    for index, line in enumerate(lines):
        label = patterns.NOTE_LABEL.match(line.text)
        if plain_text:  # Sizes are not known, so only an unmistakable label at the page's end counts.
            is_clear = label and label[0][0] in "※*＊†注（(" and not label[0].strip("()（） 　").isdigit()
            in_note = bool(is_clear) and len(lines) - index <= 6 and index > 0
        elif line.role == BODY and line.size < small and larger and _is_at_bottom(line, larger):
            in_figure = any(line.box.share_in(figure) > 0.7 for figure in layout.figures)
            in_note = not in_figure and (in_note or bool(label) or unfinished or _is_under_rule(line, layout.rules))
        else:
            in_note = False
        if in_note and not patterns.CAPTION.match(line.text):
            line.role = NOTE


def _is_at_bottom(line: Line, larger: Sequence[Item]) -> bool:
    """Judge by the line's own direction, since a vertical page may have horizontal notes at the bottom."""
    span = line.span
    others = (item.box.turned(line.vertical) for item in larger)
    return not any(other.y1 > span.y1 and other.overlap(span)[0] > 0 for other in others)


def _is_under_rule(line: Line, rules: Sequence[Box]) -> bool:
    span, size, spans = line.span, line.size, (rule.turned(line.vertical) for rule in rules)
    return any(0 <= span.y0 - s.y0 < 2.5 * size and s.width > 4 * size and s.overlap(span)[0] > 0 for s in spans)
