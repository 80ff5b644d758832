"""Telling whether a PDF page's writing is in its pictures rather than in its text layer."""

from collections.abc import Sequence

import numpy as np

from jdococr.layout.boxes import Box
from jdococr.layout.glyphs import Glyph
from jdococr.layout.pdf_objects import PageObjects
from jdococr.layout.visibility import Canvas, difference

# A larger step in grey level between two near pixels is an edge.
_EDGE = 48
_GRID = 64
# Stamps and page numbers lie within this share of the page from an edge.
_MARGIN = 0.12


def picture_share(pictures: Sequence[Box], page_box: Box) -> float:
    """Return the share of the page that pictures cover. A scan may be stored in many strips."""
    covered = np.zeros((_GRID, _GRID), bool)
    cells = np.reshape(pictures, (-1, 4)) / (page_box.width or 1, page_box.height or 1, *page_box[2:]) * _GRID
    for x0, y0, x1, y1 in cells.round().clip(0, _GRID).astype(int).tolist():
        covered[y0:y1, x0:x1] = True
    return float(covered.mean())


def count_edges(grey: np.ndarray, faint: bool = False) -> int:
    """Count the sharp edges in the direction that has fewer. Writing has both kinds, unlike a band or a gradient."""
    step = _EDGE // 2 if faint else _EDGE
    return int(min(np.count_nonzero(difference(rows[2:], rows[:-2]) > step) for rows in (grey, grey.T)))


def is_scan(canvas: Canvas, objects: PageObjects, glyphs: Sequence[Glyph]) -> bool:
    """Return whether the page is a picture of writing, with at most a stamp or a running head as text."""
    page_box, drawings = canvas.text.page_box, objects.drawings
    share = picture_share(drawings.pictures, page_box)
    if share < 0.2 and len(drawings.shapes) <= 100:
        return False
    middle = page_box.expanded(-_MARGIN * min(page_box.width, page_box.height))
    characters = sum(middle.contains(*glyph.box.centre) for glyph in glyphs)
    if share < 0.5 and len(drawings.shapes) > 100:  # Text may be drawn as outlines.
        return characters < 20 or len(drawings.outlines) > max(200, 5 * len(glyphs))
    if share < (0.8 if characters >= 20 else 0.5 if characters else 0.2):
        return False
    # A slide's background is a picture too, but it has little detail beside the text that stands on it.
    graphics = canvas.grey(text.handle for text in objects.texts.values())
    if not glyphs:
        return share >= 0.5 or count_edges(graphics) > 0
    is_paper = bool((graphics > np.quantile(graphics, 0.9) - _EDGE).mean() > 0.6)
    text_edges = count_edges(difference(canvas.grey(), graphics))
    return count_edges(graphics) > (3 * text_edges if characters else 0) and (is_paper or not characters)
