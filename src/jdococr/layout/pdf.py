"""A PDF page as a `PageLayout`. A page whose text is missing or cannot be trusted has an `error`."""

from itertools import pairwise

from jdococr.layout.boxes import Box
from jdococr.layout.characters import GETA, UNNAMED
from jdococr.layout.drawings import Drawings
from jdococr.layout.glyphs import Glyph
from jdococr.layout.lines import build_lines
from jdococr.layout.page import PageLayout
from jdococr.layout.pdf_content import PageContent, open_content
from jdococr.layout.runs import build_runs
from jdococr.layout.scans import is_scan
from jdococr.layout.tables import extract_tables
from jdococr.pages.pdf import Pdf

NO_LAYER, UNMAPPED = "it is a picture with no text layer", "its fonts do not say which characters they draw"
HIDDEN, UNDRAWN, NOT_NAMED = "hidden text", "a value that is not drawn", f"not named by its font, so written as {GETA}"
_MAX_UNNAMED_SHARE = 0.1


def read_layout(pdf: Pdf, number: int) -> PageLayout:
    """Read one page. Its items are not ordered yet, since that works better without running heads and margin notes."""
    with open_content(pdf, number) as content:
        return layout_of(number, content)


def layout_of(number: int, content: PageContent) -> PageLayout:
    glyphs, page_box = [*content.glyphs, *content.ocr_layer], content.canvas.text.page_box
    unnamed = [index for index, glyph in enumerate(glyphs) if UNNAMED in glyph.text]
    if len(unnamed) > max(3, _MAX_UNNAMED_SHARE * len(glyphs)):
        return PageLayout(number, page_box.width, page_box.height, error=UNMAPPED)
    for index in unnamed:
        glyphs[index] = glyphs[index]._replace(text=GETA)
    layout = build_layout(number, glyphs, content.objects.drawings, page_box)
    if not content.ocr_layer and is_scan(content.canvas, content.objects, glyphs):
        layout.error = NO_LAYER
    layout.omitted += [(HIDDEN, text) for text in _passages(content.hidden)]
    layout.omitted += [(UNDRAWN, value) for value in content.undrawn]
    layout.omitted += [(NOT_NAMED, "".join(g.text for g in glyphs[max(0, n - 8) : n + 9])) for n in unnamed]
    return layout


def build_layout(number: int, glyphs: list[Glyph], drawings: Drawings, page_box: Box) -> PageLayout:
    """Find the lines, tables and figures of a page."""
    layout = PageLayout(number, page_box.width, page_box.height)
    tables, runs, layout.rules = extract_tables(build_runs(glyphs), drawings)
    layout.items = [*build_lines(runs, layout.rules), *(line for table in tables for line in table.ruby), *tables]
    layout.figures = drawings.figures(page_box, layout.items)
    return layout


def _passages(glyphs: list[Glyph]) -> list[str]:
    """Join the glyphs that follow each other in the file."""
    starts = [n for n, (a, b) in enumerate(pairwise(glyphs), 1) if min(a.box.overlap(b.box)) < -a.size]
    passages = ("".join(g.text for g in glyphs[start:end]) for start, end in pairwise([0, *starts, len(glyphs)]))
    return [passage.replace(UNNAMED, GETA) for passage in passages if passage]
