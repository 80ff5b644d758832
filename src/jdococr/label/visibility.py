"""Checking that the finished image shows every glyph whole, and no other text. The glyphs are the visible ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from jdococr.label.pictures import Painting, paint_out
from jdococr.label.reasons import Declined
from jdococr.layout.glyphs import Glyph
from jdococr.layout.pdf_content import PageContent
from jdococr.layout.visibility import Canvas, difference

# A larger difference in grey level counts as ink.
_INK = 48
# This share of a glyph's ink must be visible on the finished page.
_MIN_VISIBLE = 0.7


@dataclass(frozen=True)
class Layers:
    canvas: Canvas
    page: Image.Image
    # `text` is the ink of the text alone on white paper. `visible` is how much the text changes the finished page.
    text: np.ndarray
    visible: np.ndarray


def render_layers(canvas: Canvas, content: PageContent, painting: Painting) -> Layers:
    """Render the page without its comments and marks, which are not part of its content."""

    def render(without: Sequence[object]) -> Image.Image:
        bitmap = canvas.render([*painting.backgrounds, *without], draw_annots=False, may_draw_forms=False)
        image: Image.Image = bitmap.to_pil().convert("RGB")
        return image

    objects, whole, areas = content.objects, render([]), canvas.areas(painting.areas)
    if objects.graphics:
        grey, graphics = np.asarray(whole.convert("L")), render([text.handle for text in objects.texts.values()])
        visible = difference(grey, np.asarray(graphics.convert("L")))
    else:
        visible = 255 - np.asarray(whole.convert("L"))
    # White text on a dark background leaves no ink on white paper. Hidden text would add its ink to the text over it.
    alone = render([*objects.graphics, *content.hidden_objects]) if objects.graphics else None
    text = np.maximum(255 - np.asarray(alone.convert("L")), visible) if alone else visible
    if areas:
        paint_out(pixels := np.array(whole), areas)
        whole = Image.fromarray(pixels)
        for area in areas:
            visible[area] = 0
    return Layers(canvas, whole, text, visible)


def require_visible(glyphs: Sequence[Glyph], layers: Layers) -> None:
    """Decline the page unless every glyph is whole, and all the ink that fonts draw belongs to some glyph."""
    sizes, boxes, canvas = np.array([glyph.size for glyph in glyphs]), [glyph.box for glyph in glyphs], layers.canvas
    hidden, unclaimed = "", layers.visible > 2 * _INK
    for glyph, area in zip(glyphs, canvas.areas(boxes, 0.08 * sizes), strict=True):
        ink = np.count_nonzero(layers.text[area] > 1.5 * _INK)
        if np.count_nonzero(layers.visible[area] > _INK) < max(1, _MIN_VISIBLE * ink):
            hidden += glyph.text
    if hidden:
        raise Declined("hidden", f"{len(hidden):,} characters, such as {hidden[:12]}")
    if any(glyph.text in "―—─…" and max(glyph.box.width, glyph.box.height) > 1.7 * glyph.size for glyph in glyphs):
        raise Declined("unmapped", "a double dash is named as one")
    for area in canvas.areas(boxes, 0.3 * sizes):
        unclaimed[area] = False
    if unclaimed.sum() > 1.5 * canvas.scale**2:
        raise Declined("unmapped", "some are not in the text layer at all")
