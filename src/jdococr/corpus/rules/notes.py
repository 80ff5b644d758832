"""Finding footnotes and margin notes, which would otherwise interrupt a sentence."""

import re
from collections.abc import Sequence

from jdococr.corpus.document import EXACT, GUESSED, ParsedDocument
from jdococr.corpus.rules import patterns
from jdococr.layout.boxes import Box
from jdococr.layout.figure_text import CAPTION_START
from jdococr.layout.page import BODY, NOTE, SUP_END, SUP_START, Item, Line, PageLayout, median_size, mostly_vertical
from jdococr.layout.reading_order import in_reading_order

# A note's font is smaller than this share of the body size.
_SMALL = 0.95
_CITATION = re.compile(rf"{SUP_START}[^\d{SUP_END}]{{0,3}}(\d{{1,3}})")


def order_and_mark_notes(document: ParsedDocument, body_size: float) -> None:
    unfinished = False
    for layout in document.layouts:
        # A whole page, such as an interview or a slide, may be in smaller type than the rest of the document.
        main_size = _main_size(layout, body_size) if document.geometry == EXACT else body_size
        small = (_SMALL if document.geometry == EXACT and not layout.is_scanned else 0.85) * main_size
        if document.geometry == EXACT:
            beside = _margin_notes(layout, small)
            layout.items = in_reading_order(
                [item for item in layout.items if item not in beside], layout.figures, layout.rules
            )
            for line in beside:
                line.role = NOTE
            layout.items += in_reading_order(list(beside))
        _mark_footnotes(layout, small, unfinished, document.geometry == GUESSED)
        notes = [line for line in layout.lines if line.role == NOTE]
        unfinished = bool(notes) and not patterns.SENTENCE_END.search(notes[-1].text)


def _main_size(layout: PageLayout, body_size: float) -> float:
    """Return the body size, unless the page has hardly any text that large."""
    total = sum(len(line.text) for line in layout.lines)
    larger = sum(len(line.text) for line in layout.lines if line.size >= _SMALL * body_size)
    has_tables = len(layout.lines) < len(layout.items)
    return body_size if has_tables or larger >= 0.15 * total else median_size(layout.lines)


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
    cited = {int(number) for line in lines for number in _CITATION.findall(line.text)}
    for index, line in enumerate(lines):
        label = patterns.NOTE_LABEL.match(line.text)
        if plain_text:  # Sizes are not known, so only an unmistakable label at the page's end counts.
            is_clear = label and label[0][0] in "※*＊†注（(" and not label[0].strip("()（） 　").isdigit()
            in_note = bool(is_clear) and len(lines) - index <= 6 and index > 0
        elif line.role == BODY and line.size < small and larger and _is_at_bottom(line, larger):
            # A numbered list in small type starts as a note does, but nothing refers to its items.
            number = label["plain"].strip("()（）[]［］") if label and label["plain"] else ""
            is_labelled = label and (not number.isdecimal() or not line.glyphs or int(number) in cited)
            in_note = not layout.is_in_figure(line) and (
                in_note or bool(is_labelled) or unfinished or _is_under_rule(line, layout.rules)
            )
        else:  # A word processor may set its notes in the text's own size, with a raised label under a rule.
            starts = bool(label and label["raised"]) and line.span.y0 > 0.6 * layout.height
            in_note = (in_note and line.size >= small) or (starts and _is_under_rule(line, layout.rules))
            in_note = in_note and line.role == BODY and (starts or lines[index - 1].size >= small)
        if in_note and not CAPTION_START.match(line.text):
            line.role = NOTE


def _is_at_bottom(line: Line, larger: Sequence[Item]) -> bool:
    """Judge by the line's own direction, since a vertical page may have horizontal notes at the bottom."""
    span = line.span
    others = (item.box.turned(line.vertical) for item in larger)
    return not any(other.y1 > span.y1 and other.overlap(span)[0] > 0 for other in others)


def _is_under_rule(line: Line, rules: Sequence[Box]) -> bool:
    span, size, spans = line.span, line.size, (rule.turned(line.vertical) for rule in rules)
    return any(0 <= span.y0 - s.y0 < 2.5 * size and s.width > 4 * size and s.overlap(span)[0] > 0 for s in spans)
