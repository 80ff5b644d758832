"""Removing the text inside figures, and the lines that a reader has marked as ruby or watermarks."""

from dataclasses import replace
from itertools import compress

from jdococr.corpus.document import EXACT, ParsedDocument
from jdococr.corpus.rules import patterns
from jdococr.layout.page import BODY, CAPTION, RUBY, WATERMARK, Box, Line, PageLayout, Table

FIGURE = "in a figure"
# As in the paper, a character is removed if this share of it lies in a figure.
_OVERLAP = 0.3


def drop_figure_text(document: ParsedDocument, body_size: float) -> None:
    for layout in document.layouts:
        document.remove(layout, {line: line.role for line in layout.lines if line.role in (RUBY, WATERMARK)})
        _drop_false_tables(layout, document)
        reasons = {}
        for line in layout.lines if layout.figures else ():
            figures = [figure for figure in layout.figures if line.box.share_in(figure.expanded(body_size))]
            if not figures or line.role == CAPTION or patterns.CAPTION.match(line.text):
                continue
            if document.geometry == EXACT:
                if _is_label(line, figures, layout.lines, body_size):
                    reasons[line] = FIGURE
                continue
            inside = [any(box.share_in(figure) >= _OVERLAP for figure in figures) for box in _character_boxes(line)]
            if all(inside):
                reasons[line] = FIGURE
            elif any(inside):
                document.log(layout.number, FIGURE, "".join(compress(line.text, inside)))
                kept = "".join(c for c, is_in in zip(line.text, inside, strict=True) if not is_in)
                layout.items[layout.items.index(line)] = replace(line, text=kept)
        document.remove(layout, reasons)


def _drop_false_tables(layout: PageLayout, document: ParsedDocument) -> None:
    """Remove tables of one or two rows that are really a PDF chart's outlined bars or its legend."""
    for item in list(layout.items) if document.geometry == EXACT else ():
        if isinstance(item, Table) and len(item.rows) <= 2:
            around = (figure for figure in layout.figures if item.box.share_in(figure) > 0.9)
            if any(figure.share_in(item.box) < 0.3 for figure in around):
                document.log(layout.number, FIGURE, " ".join(filter(None, (cell for row in item.rows for cell in row))))
                layout.items.remove(item)


def _is_label(line: Line, figures: list[Box], lines: list[Line], body_size: float) -> bool:
    """Return whether a line is a figure's label. What looks like a figure in a PDF may be framed prose or a banner."""
    margin = body_size * (line.size < 0.9 * body_size)  # Small labels may lie just outside the drawing.
    inside = max(line.box.share_in(figure.expanded(margin)) for figure in figures)
    if line.role != BODY or inside < 0.7 or line.size > 1.4 * body_size:
        return False
    # A paragraph's last line is short, but follows a long one. A caption's title follows its number.
    near = [other for other in lines if other is line or min(other.box.overlap(line.box)) > -1.5 * line.size]
    row = (other for other in lines if (common := other.span.overlap(line.span))[1] > 0 and common[0] > -4 * line.size)
    if any(patterns.CAPTION.match(other.text) for other in row):
        return False
    same_size = [other for other in near if abs(other.size - line.size) < 0.02 * line.size]
    has_sentences = any("。" in other.text or "、" in other.text for other in same_size if other is not line)
    is_prose = line.size > 0.85 * body_size or has_sentences
    return not any(other.span.width > (14 if is_prose else 24) * line.size for other in same_size)


def _character_boxes(line: Line) -> list[Box]:
    x0, y0, x1, y1 = line.box
    shares = [(index / len(line.text), (index + 1) / len(line.text)) for index in range(len(line.text))]
    if line.vertical:
        return [Box(x0, y0 + start * (y1 - y0), x1, y0 + end * (y1 - y0)) for start, end in shares]
    return [Box(x0 + start * (x1 - x0), y0, x0 + end * (x1 - x0), y1) for start, end in shares]
