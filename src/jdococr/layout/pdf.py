"""A PDF page's own text layer as a sheet. A layer that cannot be trusted is never passed on as text."""

import re

from jdococr.layout.drawings import Drawings, read_drawings
from jdococr.layout.glyphs import Glyph, read_glyphs
from jdococr.layout.grids import take_tables
from jdococr.layout.lines import lines_of, runs_of
from jdococr.layout.page import Box, PageLayout
from jdococr.pages.pdf import Pdf

NO_LAYER, UNMAPPED = "it is a picture with no text layer", "its fonts do not say which characters they draw"
# What printers set for a character that they lack.
GETA = "〓"
NO_CHARACTER = re.compile("[\0-\x1f\x7f-\x9f\ud800-\uf8ff\ufff0-\uffff]")
# Glyph numbers that are passed off as characters land in scripts and rare kanji that no such page has.
_UNLIKELY = re.compile("[\u0250-\u02af\u0530-\u1dff\u2c00-\u2e7f\u3400-\u4dff\ua000-\uabff]")
_HIRAGANA = re.compile("[ぁ-ん]")
_MAX_UNREADABLE_SHARE = 0.1


def read_layout(pdf: Pdf, number: int) -> PageLayout:
    """Its items are not in order yet: that is surer once the running heads and margin notes are out of the way."""
    with pdf.page(number) as page:
        glyphs, place, paper = read_glyphs(page)
        return sheet_of(number, glyphs, read_drawings(page, place), paper)


def sheet_of(number: int, glyphs: list[Glyph], drawings: Drawings, paper: Box) -> PageLayout:
    layout = PageLayout(number, paper.width, paper.height)
    text = "".join(glyph.text for glyph in glyphs)
    unreadable = len(NO_CHARACTER.findall(text))
    # Amid sound Japanese, a few words in such a script are a quotation.
    unlikely = max(0, len(_UNLIKELY.findall(text)) - len(_HIRAGANA.findall(text)))
    if unreadable + unlikely > max(3, _MAX_UNREADABLE_SHARE * len(text)):
        layout.error = UNMAPPED
    # A scan may have a stamped page number, and text may be drawn as outlines.
    elif len(text) < 20 and (len(drawings.shapes) > 100 or any(paper.share_in(box) > 0.5 for box in drawings.pictures)):
        layout.error = NO_LAYER
    else:
        if unreadable:
            glyphs = [glyph._replace(text=NO_CHARACTER.sub(GETA, glyph.text)) for glyph in glyphs]
        tables, runs, layout.rules = take_tables(runs_of(glyphs), drawings)
        layout.items, layout.figures = [*lines_of(runs), *tables], drawings.figures(paper)
    return layout
