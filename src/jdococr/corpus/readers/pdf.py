"""Reading a PDF into a document. A page with no usable text layer is read from its image."""

from collections.abc import Sequence
from pathlib import Path

from jdococr.corpus.document import EXACT, ParsedDocument
from jdococr.corpus.readers.scans import read_scan, require_few_scans
from jdococr.layout.boxes import Box
from jdococr.layout.glyphs import Glyph
from jdococr.layout.lines import glyph_text, split_at_gaps
from jdococr.layout.page import Line, PageLayout
from jdococr.layout.pdf import read_layout
from jdococr.pages.page import Page
from jdococr.pages.pdf import Pdf

_SCAN_DPI = 200


def read_pdf(path: Path) -> ParsedDocument:
    pdf = Pdf(path, _SCAN_DPI)
    layouts = [compact(read_layout(pdf, number)) for number in range(1, pdf.page_count() + 1)]
    require_few_scans(path, sum(bool(layout.error) for layout in layouts))
    for index, layout in enumerate(layouts):
        if (
            layout.error
            and (scan := read_scan(Page(path.stem, "", str(path), pdf, layout.number), layout.number)).items
        ):
            layouts[index] = compact(scan)
    return ParsedDocument(layouts, EXACT, bookmarks=pdf.bookmarks())


def compact(layout: PageLayout) -> PageLayout:
    """Merge the glyphs that the rules need not tell apart. A long book's single glyphs would take gigabytes."""
    for line in layout.lines:
        if line.glyphs and not any(glyph.monospace for glyph in line.glyphs):
            pieces = [line.glyphs] if line.vertical or line.flipped else split_at_gaps(line)
            line.glyphs = [_merged(piece, line if len(pieces) == 1 else None) for piece in pieces]
    return layout


def _merged(glyphs: Sequence[Glyph], line: Line | None) -> Glyph:
    text, box = (line.text, line.box) if line else (glyph_text(glyphs), Box.around(glyph.box for glyph in glyphs))
    return glyphs[len(glyphs) // 2]._replace(text=text, box=box, space_before=glyphs[0].space_before)
