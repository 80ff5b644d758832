"""Removing the text inside figures, and the lines that a reader has marked as ruby or watermarks."""

from dataclasses import replace
from itertools import compress

from jdococr.corpus.document import EXACT, ParsedDocument
from jdococr.layout.boxes import Box
from jdococr.layout.figure_text import CAPTION_START, figure_labels
from jdococr.layout.page import BODY, CAPTION, RUBY, WATERMARK, Line, PageLayout

FIGURE = "in a figure"
# As in the paper, a character is removed if this share of it lies in a figure.
_OVERLAP = 0.3


def drop_figure_text(document: ParsedDocument, body_size: float) -> None:
    for layout in document.layouts:
        # Slanting text is a watermark only if it is large. Other slanting text is a chart's label or part of a design.
        for line in layout.lines:
            if line.role == WATERMARK and line.size < 2 * body_size:
                line.role = BODY
        document.remove(layout, {line: line.role for line in layout.lines if line.role in (RUBY, WATERMARK)})
        if document.geometry != EXACT:
            _drop_covered_text(layout, document)
            continue
        labels = [item for figure in layout.figures for item in figure_labels(figure, layout, body_size)]
        for item in dict.fromkeys(labels):
            text = item.text if isinstance(item, Line) else " ".join(cell for row in item.rows for cell in row if cell)
            document.log(layout.number, FIGURE, text)
        layout.items = [item for item in layout.items if item not in labels]


def _drop_covered_text(layout: PageLayout, document: ParsedDocument) -> None:
    """Remove the characters that lie in the figures that an OCR engine found."""
    reasons = {}
    for line in layout.lines:
        figures = [figure for figure in layout.figures if line.box.share_in(figure)]
        if not figures or line.role == CAPTION or CAPTION_START.match(line.text):
            continue
        inside = [any(box.share_in(figure) >= _OVERLAP for figure in figures) for box in _character_boxes(line)]
        if all(inside):
            reasons[line] = FIGURE
        elif any(inside):
            document.log(layout.number, FIGURE, "".join(compress(line.text, inside)))
            kept = "".join(c for c, is_in in zip(line.text, inside, strict=True) if not is_in)
            layout.items[layout.items.index(line)] = replace(line, text=kept)
    document.remove(layout, reasons)


def _character_boxes(line: Line) -> list[Box]:
    x0, y0, x1, y1 = line.box
    shares = [(index / len(line.text), (index + 1) / len(line.text)) for index in range(len(line.text))]
    if line.vertical:
        return [Box(x0, y0 + start * (y1 - y0), x1, y0 + end * (y1 - y0)) for start, end in shares]
    return [Box(x0 + start * (x1 - x0), y0, x0 + end * (x1 - x0), y1) for start, end in shares]
