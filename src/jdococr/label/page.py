"""What a worker does with a page: it is drawn, and labelled if its text passes every check."""

import io
from dataclasses import dataclass, field

from jdococr.label.reasons import Declined
from jdococr.label.shapes import require_true_shapes
from jdococr.label.text import transcribed
from jdococr.label.visibility import draw_layers, require_no_other_writing, require_visible
from jdococr.layout.drawings import read_drawings
from jdococr.layout.glyphs import read_glyphs
from jdococr.layout.pdf import NO_CHARACTER, NO_LAYER, sheet_of
from jdococr.pages.images import grey_if_it_is
from jdococr.pages.pdf import Pdf
from jdococr.pages.transcription import Policy
from jdococr.runtime.files import Row

# The checks need glyphs of some size, whatever the image is to have.
_CHECKING_DPI = 150


@dataclass(frozen=True)
class Outcome:
    # `text` and `is_vertical`, or `reason` and `why`.
    row: Row
    image: bytes = field(default=b"", repr=False)


def labelled(pdf: Pdf, number: int, policy: Policy) -> Outcome:
    try:
        return _trusted(pdf, number, policy)
    except Declined as declined:
        return Outcome({"reason": declined.reason, "why": str(declined)})


def _trusted(pdf: Pdf, number: int, policy: Policy) -> Outcome:
    with pdf.page(number) as page:
        glyphs, place, paper = read_glyphs(page)
        layout = sheet_of(number, glyphs, drawings := read_drawings(page, place), paper)
        if layout.error or any(NO_CHARACTER.search(glyph.text) for glyph in glyphs):
            raise Declined("no_layer" if layout.error == NO_LAYER else "unmapped")
        layers = draw_layers(page, place, Pdf(pdf.path, max(pdf.dpi, _CHECKING_DPI)).scale(page))
        require_visible(glyphs, layers)
        require_no_other_writing(page, drawings, layers)
        size = [round(side * pdf.scale(page) / layers.scale) for side in layers.page.size]
    require_true_shapes(glyphs, layers)
    text, vertical = transcribed(layout, glyphs, policy)
    image = layers.page.resize((size[0], size[1]))
    grey_if_it_is(image).save(file := io.BytesIO(), "PNG", compress_level=3)
    return Outcome({"text": text, "is_vertical": vertical}, file.getvalue())
