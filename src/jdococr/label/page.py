"""A worker's job for one page: render it, and label it if its text layer passes every check."""

import io
from dataclasses import dataclass, field, replace

from jdococr.label.pictures import plan_painting
from jdococr.label.reasons import Declined
from jdococr.label.shapes import require_matching_shapes
from jdococr.label.text import transcribe
from jdococr.label.visibility import render_layers, require_visible
from jdococr.layout.characters import UNNAMED
from jdococr.layout.pdf import NO_LAYER, build_layout, layout_of
from jdococr.layout.pdf_content import open_content
from jdococr.layout.scans import picture_share
from jdococr.pages.images import grey_if_it_is
from jdococr.pages.pdf import Pdf
from jdococr.pages.transcription import Policy
from jdococr.runtime.files import Row

# The checks need large enough glyphs, even if the saved image has a lower resolution.
_CHECKING_DPI = 150


@dataclass(frozen=True)
class Outcome:
    # The row has `text`, `is_vertical` and perhaps `painted_out`, or `reason` and `why` if the page was declined.
    row: Row
    image: bytes = field(default=b"", repr=False)


def label_page(pdf: Pdf, number: int, policy: Policy) -> Outcome:
    """Return the page's label and its image as PNG, or the reason why the page is declined."""
    try:
        with open_content(pdf, number) as content:
            page, page_box = content.canvas.page, content.canvas.text.page_box
            if (layout := layout_of(number, content)).error:
                raise Declined("no_layer" if layout.error == NO_LAYER else "unmapped")
            if content.ocr_layer and picture_share(content.objects.drawings.pictures, page_box) > 0.5:
                raise Declined("hidden")
            glyphs = (painting := plan_painting(content, layout)).glyphs
            if any(UNNAMED in glyph.text for glyph in glyphs):
                raise Declined("unmapped")
            canvas = replace(content.canvas, scale=Pdf(pdf.path, max(pdf.dpi, _CHECKING_DPI)).scale(page))
            layers, scale = render_layers(canvas, content, painting), pdf.scale(page)
        require_visible(glyphs, layers)
        require_matching_shapes(glyphs, layers)
        if painting.areas or content.ocr_layer:
            layout = build_layout(number, glyphs, painting.drawings, page_box)
        text, vertical = transcribe(layout, glyphs, policy)
    except Declined as declined:
        return Outcome({"reason": declined.reason, "why": str(declined)})
    width, height = (round(side * scale / canvas.scale) for side in layers.page.size)
    grey_if_it_is(layers.page.resize((width, height))).save(file := io.BytesIO(), "PNG", compress_level=3)
    row: Row = {"text": text, "is_vertical": vertical}
    if painting.areas or painting.backgrounds:
        row["painted_out"] = len(painting.areas) + len(painting.backgrounds)
    return Outcome(row, file.getvalue())
