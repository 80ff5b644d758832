"""A worker's job for one page: render it, and label it if its text layer passes every check."""

import io
from dataclasses import dataclass, field

from jdococr.label.reasons import Declined
from jdococr.label.shapes import require_matching_shapes
from jdococr.label.text import transcribe
from jdococr.label.visibility import render_layers, require_no_other_writing, require_visible
from jdococr.layout.drawings import read_drawings
from jdococr.layout.pdf import NO_CHARACTER, NO_LAYER, build_layout
from jdococr.layout.pdf_text import read_glyphs
from jdococr.pages.images import grey_if_it_is
from jdococr.pages.pdf import Pdf
from jdococr.pages.transcription import Policy
from jdococr.runtime.files import Row

# The checks need large enough glyphs, even if the saved image has a lower resolution.
_CHECKING_DPI = 150


@dataclass(frozen=True)
class Outcome:
    # The row has `text` and `is_vertical`, or `reason` and `why` if the page was declined.
    row: Row
    image: bytes = field(default=b"", repr=False)


def label_page(pdf: Pdf, number: int, policy: Policy) -> Outcome:
    """Return the page's label and its image as PNG, or the reason why the page is declined."""
    try:
        with pdf.page(number) as page:
            glyphs, to_box, page_box = read_glyphs(page)
            layout = build_layout(number, glyphs, drawings := read_drawings(page, to_box), page_box)
            if layout.error or any(NO_CHARACTER.search(glyph.text) for glyph in glyphs):
                raise Declined("no_layer" if layout.error == NO_LAYER else "unmapped")
            layers = render_layers(page, to_box, Pdf(pdf.path, max(pdf.dpi, _CHECKING_DPI)).scale(page))
            require_visible(glyphs, layers)
            require_no_other_writing(page, drawings, layers)
            width, height = (round(side * pdf.scale(page) / layers.scale) for side in layers.page.size)
        require_matching_shapes(glyphs, layers)
        text, vertical = transcribe(layout, glyphs, policy)
    except Declined as declined:
        return Outcome({"reason": declined.reason, "why": str(declined)})
    grey_if_it_is(layers.page.resize((width, height))).save(file := io.BytesIO(), "PNG", compress_level=3)
    return Outcome({"text": text, "is_vertical": vertical}, file.getvalue())
