"""Checking that the image shows the text layer and no other writing, by rendering text and graphics separately."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pypdfium2.raw as pdfium
from PIL import Image

from jdococr.label.reasons import Declined
from jdococr.layout.drawings import Drawings
from jdococr.layout.glyphs import Glyph
from jdococr.layout.page import Box
from jdococr.layout.pdf_text import ToBox

# A larger difference in grey level counts as ink.
_INK = 48
# This share of a glyph's ink must be visible on the finished page.
_MIN_VISIBLE = 0.7
# These kinds of annotation draw no words.
_PLAIN_ANNOTATIONS = {
    getattr(pdfium, f"FPDF_ANNOT_{name}") for name in ("LINK", "POPUP", "HIGHLIGHT", "UNDERLINE", "SQUIGGLY")
}
_MAX_DEPTH = 32


@dataclass(frozen=True)
class Layers:
    """Renderings of one page, all rotated so that its text is upright."""

    page: Image.Image
    # `text` is the ink of the text alone on white paper. `visible` is how much the text changes the finished page.
    text: np.ndarray
    visible: np.ndarray
    graphics: np.ndarray
    scale: float

    def areas(self, boxes: Sequence[Box], margins: np.ndarray | float = 0) -> np.ndarray:
        """Return the boxes in whole pixels, grown by the margins and clipped to the page."""
        edges = np.reshape(boxes, (-1, 4)) + np.multiply.outer(margins, (-1, -1, 1, 1))
        edges = np.hstack([np.floor(edges[:, :2] * self.scale), np.ceil(edges[:, 2:] * self.scale)])
        return np.asarray(edges.clip(0, self.page.size * 2).astype(int))


def render_layers(page: Any, to_box: ToBox, scale: float) -> Layers:
    left, _, _, top = page.get_bbox()
    corner = to_box(left, top, left, top)
    quarters = {(False, False): 0, (True, False): 1, (True, True): 2, (False, True): 3}[corner.x0 > 1, corner.y0 > 1]
    options = {"scale": scale, "rotation": (90 * quarters - page.get_rotation()) % 360}
    whole = page.render(**options).to_pil().convert("RGB")
    objects = [obj for obj in page.get_objects(max_depth=_MAX_DEPTH) if obj.type != pdfium.FPDF_PAGEOBJ_FORM]

    def render_only(text: bool) -> np.ndarray:
        for obj in objects:
            pdfium.FPDFPageObj_SetIsActive(obj.raw, (obj.type == pdfium.FPDF_PAGEOBJ_TEXT) == text)
        bitmap = page.render(**options, draw_annots=not text, may_draw_forms=not text)
        return np.asarray(bitmap.to_pil().convert("L"))

    graphics, grey = render_only(text=False), np.asarray(whole.convert("L"))
    visible = np.maximum(grey, graphics) - np.minimum(grey, graphics)
    # White text on a dark background leaves no ink on white paper.
    return Layers(whole, np.maximum(255 - render_only(text=True), visible), visible, graphics, scale)


def require_visible(glyphs: Sequence[Glyph], layers: Layers) -> None:
    """Decline the page unless every glyph is visible, and all the ink that fonts draw belongs to some glyph."""
    sizes = np.array([glyph.size for glyph in glyphs])
    boxes, unclaimed = [glyph.box for glyph in glyphs], layers.visible > 2 * _INK
    hidden = ""
    for glyph, (x0, y0, x1, y1) in zip(glyphs, layers.areas(boxes, 0.08 * sizes).tolist(), strict=True):
        ink = np.count_nonzero(layers.text[y0:y1, x0:x1] > 1.5 * _INK)
        if np.count_nonzero(layers.visible[y0:y1, x0:x1] > _INK) < max(1, _MIN_VISIBLE * ink):
            hidden += glyph.text
    if hidden:
        raise Declined("hidden", f"{len(hidden):,} characters, such as {hidden[:12]}")
    if any(glyph.text in "―—─…" and max(glyph.box.width, glyph.box.height) > 1.7 * glyph.size for glyph in glyphs):
        raise Declined("unmapped", "a double dash is named as one")
    for x0, y0, x1, y1 in layers.areas(boxes, 0.3 * sizes).tolist():
        unclaimed[y0:y1, x0:x1] = False
    if unclaimed.sum() > 1.5 * layers.scale**2:
        raise Declined("unmapped", "some are not in the text layer at all")


def require_no_other_writing(page: Any, drawings: Drawings, layers: Layers) -> None:
    """Decline the page if it has graphics that might hold words. Rules, tints, arrows and rounded boxes cannot."""
    for index in range(pdfium.FPDFPage_GetAnnotCount(page.raw)):
        annotation = pdfium.FPDFPage_GetAnnot(page.raw, index)
        kind = pdfium.FPDFAnnot_GetSubtype(annotation)
        pdfium.FPDFPage_CloseAnnot(annotation)
        if kind not in _PLAIN_ANNOTATIONS:
            raise Declined("unlabelled", "an annotation or a form field")
    for x0, y0, x1, y1 in layers.areas(drawings.pictures).tolist():
        # A gradient or a plain background is often stored as a picture.
        inside = layers.graphics[y0 + 2 : y1 - 2, x0 + 2 : x1 - 2].astype(np.int16)
        if min(inside.shape) > 2 and all(abs(rows[2:] - rows[:-2]).max() > _INK / 2 for rows in (inside, inside.T)):
            raise Declined("unlabelled", "a picture")
    for x0, y0, x1, y1 in layers.areas(drawings.outlines).tolist():
        if x1 > x0 and y1 > y0 and np.ptp(layers.graphics[y0:y1, x0:x1]) > _INK:
            raise Declined("unlabelled", "a drawing")
