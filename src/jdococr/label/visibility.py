"""Whether the picture shows the text layer and nothing else. The page is drawn whole, and its two layers apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pypdfium2.raw as pdfium
from PIL import Image

from jdococr.label.reasons import Declined
from jdococr.layout.drawings import Drawings
from jdococr.layout.glyphs import Glyph, Place
from jdococr.layout.page import Box

# A difference in grey that counts as ink.
_INK = 48
# Of a glyph's own ink, the share that must show on the finished page.
_SHOWING = 0.7
# These draw no words.
_PLAIN_ANNOTATIONS = {
    getattr(pdfium, f"FPDF_ANNOT_{name}") for name in ("LINK", "POPUP", "HIGHLIGHT", "UNDERLINE", "SQUIGGLY")
}
_MAX_DEPTH = 32


@dataclass(frozen=True)
class Layers:
    """All upright, as the text is read."""

    page: Image.Image
    # What the text alone puts on white paper, and what it changes on the finished page.
    text: np.ndarray
    showing: np.ndarray
    rest: np.ndarray
    scale: float

    def areas(self, boxes: Sequence[Box], margins: np.ndarray | float = 0) -> np.ndarray:
        """In whole pixels, within the page."""
        edges = np.reshape(boxes, (-1, 4)) + np.multiply.outer(margins, (-1, -1, 1, 1))
        edges = np.hstack([np.floor(edges[:, :2] * self.scale), np.ceil(edges[:, 2:] * self.scale)])
        return np.asarray(edges.clip(0, self.page.size * 2).astype(int))


def draw_layers(page: Any, place: Place, scale: float) -> Layers:
    left, _, _, top = page.get_bbox()
    corner = place(left, top, left, top)
    quarters = {(False, False): 0, (True, False): 1, (True, True): 2, (False, True): 3}[corner.x0 > 1, corner.y0 > 1]
    options = {"scale": scale, "rotation": (90 * quarters - page.get_rotation()) % 360}
    whole = page.render(**options).to_pil().convert("RGB")
    objects = [one for one in page.get_objects(max_depth=_MAX_DEPTH) if one.type != pdfium.FPDF_PAGEOBJ_FORM]

    def only(text: bool) -> np.ndarray:
        for one in objects:
            pdfium.FPDFPageObj_SetIsActive(one.raw, (one.type == pdfium.FPDF_PAGEOBJ_TEXT) == text)
        bitmap = page.render(**options, draw_annots=not text, may_draw_forms=not text)
        return np.asarray(bitmap.to_pil().convert("L"))

    rest, grey = only(text=False), np.asarray(whole.convert("L"))
    showing = np.maximum(grey, rest) - np.minimum(grey, rest)
    # White type on a dark ground leaves nothing on white paper.
    return Layers(whole, np.maximum(255 - only(text=True), showing), showing, rest, scale)


def require_visible(glyphs: Sequence[Glyph], layers: Layers) -> None:
    """Each glyph shows, and all that the fonts draw is some glyph's."""
    sizes = np.array([glyph.size for glyph in glyphs])
    boxes, unclaimed = [glyph.box for glyph in glyphs], layers.showing > 2 * _INK
    hidden = ""
    for glyph, (x0, y0, x1, y1) in zip(glyphs, layers.areas(boxes, 0.08 * sizes).tolist(), strict=True):
        own = np.count_nonzero(layers.text[y0:y1, x0:x1] > 1.5 * _INK)
        if np.count_nonzero(layers.showing[y0:y1, x0:x1] > _INK) < max(1, _SHOWING * own):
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
    """Rules, tints, arrows and rounded boxes cannot spell. Anything else might, and no program here reads it."""
    for index in range(pdfium.FPDFPage_GetAnnotCount(page.raw)):
        annotation = pdfium.FPDFPage_GetAnnot(page.raw, index)
        kind = pdfium.FPDFAnnot_GetSubtype(annotation)
        pdfium.FPDFPage_CloseAnnot(annotation)
        if kind not in _PLAIN_ANNOTATIONS:
            raise Declined("unlabelled", "an annotation or a form field")
    for x0, y0, x1, y1 in layers.areas(drawings.pictures).tolist():
        # A gradient or a plain ground is often kept as a picture.
        inside = layers.rest[y0 + 2 : y1 - 2, x0 + 2 : x1 - 2].astype(np.int16)
        if (
            min(inside.shape) > 2
            and min(abs(inside[2:] - inside[:-2]).max(), abs(inside.T[2:] - inside.T[:-2]).max()) > _INK / 2
        ):
            raise Declined("unlabelled", "a picture")
    if any(
        np.ptp(layers.rest[y0:y1, x0:x1]) > _INK
        for x0, y0, x1, y1 in layers.areas(drawings.outlines)
        if x1 > x0 and y1 > y0
    ):
        raise Declined("unlabelled", "a drawing")
