"""A PDF page's text layer as a `PageLayout`. A layer that cannot be trusted gives an error instead of text."""

import re

from jdococr.layout.drawings import Drawings, read_drawings
from jdococr.layout.glyphs import Glyph
from jdococr.layout.lines import build_lines, build_runs
from jdococr.layout.page import Box, PageLayout
from jdococr.layout.pdf_text import read_glyphs
from jdococr.layout.tables import extract_tables
from jdococr.pages.pdf import Pdf

NO_LAYER, UNMAPPED = "it is a picture with no text layer", "its fonts do not say which characters they draw"
# Japanese printers set this mark in place of a character that they lack.
GETA = "〓"
NO_CHARACTER = re.compile("[\0-\x1f\x7f-\x9f\ud800-\uf8ff\ufff0-\uffff]")
# If a font gives glyph IDs as code points, they fall in these scripts and rare kanji, which such pages do not use.
_UNLIKELY = re.compile("[\u0250-\u02af\u0530-\u1dff\u2c00-\u2e7f\u3400-\u4dff\ua000-\uabff]")
_HIRAGANA = re.compile("[ぁ-ん]")
_MAX_UNREADABLE_SHARE = 0.1


def read_layout(pdf: Pdf, number: int) -> PageLayout:
    """Read one page. Its items are not ordered yet, since that works better without running heads and margin notes."""
    with pdf.page(number) as page:
        glyphs, to_box, page_box = read_glyphs(page)
        return build_layout(number, glyphs, read_drawings(page, to_box), page_box)


def build_layout(number: int, glyphs: list[Glyph], drawings: Drawings, page_box: Box) -> PageLayout:
    """Find the lines, tables and figures of a page, or set `error` if its text is missing or unreadable."""
    layout = PageLayout(number, page_box.width, page_box.height)
    text = "".join(glyph.text for glyph in glyphs)
    unreadable = len(NO_CHARACTER.findall(text))
    # Among readable Japanese, a few words in an unlikely script are a quotation.
    unlikely = max(0, len(_UNLIKELY.findall(text)) - len(_HIRAGANA.findall(text)))
    if unreadable + unlikely > max(3, _MAX_UNREADABLE_SHARE * len(text)):
        layout.error = UNMAPPED
    # A scan may have a stamped page number, and text may be drawn as outlines.
    elif len(text) < 20 and (len(drawings.shapes) > 100 or any(page_box.share_in(p) > 0.5 for p in drawings.pictures)):
        layout.error = NO_LAYER
    else:
        if unreadable:
            glyphs = [glyph._replace(text=NO_CHARACTER.sub(GETA, glyph.text)) for glyph in glyphs]
        tables, runs, layout.rules = extract_tables(build_runs(glyphs), drawings)
        layout.items, layout.figures = [*build_lines(runs), *tables], drawings.figures(page_box)
    return layout
