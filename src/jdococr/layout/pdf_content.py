"""What a PDF page shows: its visible glyphs, each once, and its drawings. `corpus` and `label` both start here."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import compress
from statistics import median
from typing import Any

import numpy as np
import pypdfium2.raw as pdfium

from jdococr.layout.boxes import Box, box_array, indices_in
from jdococr.layout.characters import UNNAMED
from jdococr.layout.glyphs import Glyph
from jdococr.layout.page import CJK
from jdococr.layout.pdf_objects import PageObjects, read_objects
from jdococr.layout.pdf_tags import PageTags, read_string
from jdococr.layout.pdf_text import read_text_layer
from jdococr.layout.scans import picture_share
from jdococr.layout.visibility import Canvas, find_hidden
from jdococr.pages.pdf import Pdf

# These annotations show text as part of the page. The value is the key under which they hold it.
_WRITTEN_ANNOTATIONS = {
    pdfium.FPDF_ANNOT_FREETEXT: b"Contents",
    pdfium.FPDF_ANNOT_WIDGET: b"V",
    pdfium.FPDF_ANNOT_STAMP: b"",
}
# Copies of a glyph that are closer than this many ems are one glyph with an outline, a shadow or a fake bold.
_MAX_OVERPRINT_SHIFT = 0.2


@dataclass
class PageContent:
    canvas: Canvas
    objects: PageObjects
    glyphs: list[Glyph]
    # These glyphs do not show, but stand for writing in a picture, as the layer that an OCR program adds does.
    ocr_layer: list[Glyph]
    hidden: list[Glyph]
    # These are the handles of the text objects that have only hidden glyphs.
    hidden_objects: list[Any]
    # These are the values of form fields and typed notes that the page does not draw.
    undrawn: list[str]


@contextmanager
def open_content(pdf: Pdf, number: int) -> Iterator[PageContent]:
    with pdf.page(number) as page:
        if not (values := _annotation_values(page)):
            yield _read_content(page, values)
            return
        # Flattening moves annotations into the page's content. It changes only the open copy, and it would forget a
        # page size that is inherited.
        page.set_mediabox(*page.get_bbox())
        page.set_cropbox(*page.get_bbox())
        pdfium.FPDFPage_Flatten(page.raw, pdfium.FLAT_NORMALDISPLAY)
    with pdf.page(number) as page:
        yield _read_content(page, values)


def _annotation_values(page: Any) -> list[str]:
    values = []
    for index in range(pdfium.FPDFPage_GetAnnotCount(page.raw)):
        annotation = pdfium.FPDFPage_GetAnnot(page.raw, index)
        if (key := _WRITTEN_ANNOTATIONS.get(pdfium.FPDFAnnot_GetSubtype(annotation))) is not None:
            is_text = key and pdfium.FPDFAnnot_GetValueType(annotation, key) == pdfium.FPDF_OBJECT_STRING
            values.append(read_string(pdfium.FPDFAnnot_GetStringValue, annotation, key) if is_text else "")
        pdfium.FPDFPage_CloseAnnot(annotation)
    return values


def _read_content(page: Any, values: Sequence[str]) -> PageContent:
    text = read_text_layer(page)
    canvas, objects, tags = Canvas.coarse(page, text), read_objects(page, text.to_box), PageTags(page)
    marks = {key: tags.of(objects.texts[key].handle) for key in set(text.objects)}
    is_hidden = find_hidden(canvas, objects, {key for key, mark in marks.items() if mark.is_optional})
    # The structure tree gives the order if there is one. What it leaves out comes last, in the order of painting.
    places = {key: (mark.rank is None, mark.rank or 0, objects.texts[key].order) for key, mark in marks.items()}
    in_order = sorted(range(len(text.glyphs)), key=lambda index: places[text.objects[index]])
    entries = ((text.glyphs[index], marks[text.objects[index]].tag) for index in in_order)
    glyphs = [Glyph(*glyph[:8], order, glyph.monospace, tag) for order, (glyph, tag) in enumerate(entries)]
    shown, is_hidden = set(compress(text.objects, ~is_hidden)), is_hidden[in_order]
    visible = _without_overprints(list(compress(glyphs, ~is_hidden)))
    ocr_layer, hidden = _split_hidden(list(compress(glyphs, is_hidden)), visible, objects, canvas)
    drawn = set("".join(glyph.text for glyph in visible)) if values else set()
    undrawn = [value for value in values if not set("".join(value.split())) <= drawn]
    unseen = [objects.texts[key].handle for key in marks.keys() - shown]
    return PageContent(canvas, objects, visible, ocr_layer, hidden, unseen, undrawn)


def _without_overprints(glyphs: list[Glyph]) -> list[Glyph]:
    """Keep the first of the copies of each glyph. It becomes bold if they are only slightly shifted."""
    if len(glyphs) < 2:
        return glyphs
    boxes, sizes = box_array(glyph.box for glyph in glyphs), np.array([glyph.size for glyph in glyphs])
    texts = np.unique([glyph.text for glyph in glyphs], return_inverse=True)[1]
    # A narrow letter such as l may follow itself at a small distance.
    limits = np.minimum(_MAX_OVERPRINT_SHIFT * sizes[:, None], 0.5 * (boxes[:, 2:] - boxes[:, :2]) + 0.01)
    # Sorted along a slanting axis, copies are neighbours, and the glyphs of one line or column are not.
    axis = boxes[:, 0] + 0.618 * boxes[:, 1]
    order, copy_of = np.lexsort((axis, texts)), np.arange(len(glyphs))
    for step in range(1, min(len(glyphs), 32)):
        a, b = order[:-step], order[step:]
        if not (near := (texts[a] == texts[b]) & (axis[b] - axis[a] < 2 * _MAX_OVERPRINT_SHIFT * sizes[a])).any():
            break
        a, b = a[near], b[near]
        same = (abs(boxes[a, :2] - boxes[b, :2]) < limits[a]).all(axis=1) & (abs(sizes[a] / sizes[b] - 1) < 0.15)
        np.minimum.at(copy_of, np.maximum(a, b)[same], np.minimum(a, b)[same])
    is_first = copy_of == np.arange(len(glyphs))
    is_shifted = abs(boxes[:, :2] - boxes[copy_of, :2]).max(axis=1) > 0.005 * sizes
    for index in set(copy_of[is_shifted].tolist()):
        if glyphs[index].weight < 2:
            glyphs[index] = glyphs[index]._replace(weight=glyphs[index].weight + 2)
    return list(compress(glyphs, is_first))


def _split_hidden(
    hidden: list[Glyph], visible: list[Glyph], objects: PageObjects, canvas: Canvas
) -> tuple[list[Glyph], list[Glyph]]:
    """Return the hidden glyphs that stand for writing in a picture, and the others."""
    if not hidden:
        return [], []
    centres, stands_in = np.array([glyph.box.centre for glyph in hidden]), np.zeros(len(hidden), bool)
    pictures = objects.drawings.pictures
    for box in (*pictures, *objects.drawings.outlines):
        stands_in[indices_in(centres, box)] = True
    for glyph in visible if stands_in.any() else ():
        stands_in[indices_in(centres, glyph.box)] = False
    # On a scan the layer is taken whole, since its boxes are rough. Elsewhere a picture may just cover old text.
    is_scan = picture_share(pictures, canvas.text.page_box) >= 0.5 and len(hidden) >= len(visible)
    if stands_in.any() and not is_scan:
        stands_in &= _lie_on_writing(hidden, centres, pictures, canvas)
    layer = _without_overprints([glyph for glyph in compress(hidden, stands_in) if glyph.text != UNNAMED])
    return list(_tidied(layer)) if is_scan else layer, list(compress(hidden, ~stands_in))


def _tidied(layer: list[Glyph]) -> Iterator[Glyph]:
    """OCR programs put spaces between Japanese words, and guess each line's font size."""
    size = median([glyph.size for glyph in layer] or [1])
    for index, glyph in enumerate(layer):
        is_japanese = CJK.match(glyph.text) or CJK.match(layer[index - 1].text)
        own_size = size if 0.75 < glyph.size / size < 1.3 else glyph.size
        yield glyph._replace(space_before="" if is_japanese else glyph.space_before, size=own_size)


def _lie_on_writing(glyphs: Sequence[Glyph], centres: np.ndarray, pictures: list[Box], canvas: Canvas) -> np.ndarray:
    """Return a mask of the glyphs that have contrast in their box, as most of their neighbours have."""
    # An office program draws text with a glow or a shadow as a small picture, and such text may be pale.
    colour, min_contrast = canvas.colour(), np.full(len(glyphs), 64)
    for box in pictures:
        inside = [n for n in indices_in(centres, box).tolist() if min(box.width, box.height) < 10 * glyphs[n].size]
        min_contrast[inside] = 16
    patches = (colour[area] for area in canvas.areas([glyph.box for glyph in glyphs]))
    has_ink = np.array([np.ptp(patch, axis=(0, 1)).max() if patch.size else 0 for patch in patches]) > min_contrast
    sums = np.concatenate([[0], np.cumsum(has_ink)])
    starts, ends = (np.arange(len(glyphs)) - 4).clip(0), (np.arange(len(glyphs)) + 5).clip(max=len(glyphs))
    return np.asarray(sums[ends] - sums[starts] > 0.75 * (ends - starts))
