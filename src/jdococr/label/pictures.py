"""Painting out what may hold writing that the text layer lacks: pictures, outlined letters, and charts with labels."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pypdfium2.raw as pdfium

from jdococr.label.reasons import Declined
from jdococr.layout.boxes import Box, cluster
from jdococr.layout.drawings import Drawings
from jdococr.layout.figure_text import figure_labels
from jdococr.layout.glyphs import Glyph
from jdococr.layout.page import Item, Line, PageLayout, median_size
from jdococr.layout.pdf_content import PageContent
from jdococr.layout.pdf_objects import Paint
from jdococr.layout.scans import count_edges

# These are in points. An area reaches this far beyond its parts, and parts this close to each other share an area.
_MARGIN, _MAX_GAP = 1.5, 6
# A shape under text is a banner or a balloon if it has no more segments than this.
_MAX_BANNER_SEGMENTS = 60
# Painting out more than this share of a page's characters would leave a page that nobody printed.
_MAX_LOST_SHARE = 0.6


@dataclass(frozen=True)
class Painting:
    # These objects lie behind text, and are not drawn at all.
    backgrounds: list[Any]
    # These areas are filled with the colour around them.
    areas: list[Box]
    # This is what remains of the page.
    glyphs: list[Glyph]
    drawings: Drawings


def plan_painting(content: PageContent, layout: PageLayout) -> Painting:
    drawings, size = content.objects.drawings, median_size(layout.lines)
    labels = {figure: figure_labels(figure, layout, size) for figure in layout.figures}
    text = [item for item in layout.items if not any(item in own for own in labels.values())]
    backgrounds, parts = [], []
    for paint in _writing(content):
        if not any(item.box.share_in(paint.box) > 0.3 for item in text):
            parts.append(paint.box)
        elif paint.grey is None or pdfium.FPDFPath_CountSegments(paint.handle) > _MAX_BANNER_SEGMENTS:
            backgrounds.append(paint.handle)
    for figure, own in labels.items():
        # A chart goes whole. Its frame and its caption stay if they stand clear of it.
        if inner := [*(box for box in parts if box.share_in(figure) > 0.5), *(item.box for item in own)]:
            shapes = (box for box in (*drawings.shapes, *drawings.rectangles) if box.share_in(figure) > 0.9)
            chart = Box.around([*inner, *(s for s in shapes if not any(_touch(s, item.box) for item in text))])
            rules = (rule.expanded(_MARGIN) for rule in drawings.rules if _is_free(rule, figure, text))
            parts.append(Box.around([chart, *(rule for rule in rules if _touch(rule, chart.expanded(2 * size)))]))
    # The simplest letters of an outlined text look like rules or rectangles.
    letters = [box.expanded(max(box.width, box.height)) for box in parts if max(box.width, box.height) < 3 * size]
    simple = (*drawings.rules, *drawings.rectangles, *drawings.shapes) if letters else ()
    parts += [box for box in simple if any(box.share_in(around) > 0.99 for around in letters)]
    areas = _grown([box.expanded(_MARGIN) for box in parts], layout.items)
    glyphs = [glyph for glyph in content.glyphs if not any(area.contains(*glyph.box.centre) for area in areas)]
    if (areas or backgrounds) and len(glyphs) <= (1 - _MAX_LOST_SHARE) * len(content.glyphs):
        raise Declined("unlabelled")
    outside = (
        [b for b in boxes if not any(_is_inside(b, area) for area in areas)] for boxes in vars(drawings).values()
    )
    remaining = Drawings(*outside) if areas else drawings
    return Painting(backgrounds, areas, glyphs, replace(remaining, pictures=[]))


def paint_out(pixels: np.ndarray, areas: list[tuple[slice, slice]]) -> None:
    """Fill each area of an image with the most common colour on its border."""
    for area in areas:
        if (inside := pixels[area]).size:
            border = np.concatenate([inside[0], inside[-1], inside[:, 0], inside[:, -1]])
            colours, counts = np.unique(border, axis=0, return_counts=True)
            pixels[area] = colours[counts.argmax()]


def _is_free(part: Box, figure: Box, text: list[Item]) -> bool:
    """Return whether a rule of a figure is neither its frame nor close to its caption."""
    return _is_inside(part, figure.expanded(-_MAX_GAP / 2)) and not any(
        _touch(part.expanded(_MAX_GAP), item.box) for item in text
    )


def _writing(content: PageContent) -> list[Paint]:
    """Return the pictures and shapes that show detail. A gradient or a plain background is often a picture too."""
    if not (paints := [paint for paint in content.objects.paints if paint.may_be_writing]):
        return []
    canvas = content.canvas
    graphics = replace(canvas, scale=2 * canvas.scale)
    grey = graphics.grey(text.handle for text in content.objects.texts.values())
    margins = np.array([0 if paint.grey is not None else -2 / graphics.scale for paint in paints])
    areas = graphics.areas([paint.box for paint in paints], margins)
    return [paint for paint, area in zip(paints, areas, strict=True) if count_edges(grey[area], faint=True)]


def _grown(areas: list[Box], items: list[Item]) -> list[Box]:
    """Merge the areas, and grow them until each line or table is wholly inside one or wholly outside all."""
    while True:
        areas = [Box.around(areas[index] for index in indices) for indices in cluster(areas, _MAX_GAP)]
        cut = [i.box for i in items for area in areas if _is_cut(i, area) and not _is_inside(i.box, area)]
        if not cut:
            return areas
        areas += [box.expanded(_MARGIN) for box in cut]


def _is_cut(item: Item, area: Box) -> bool:
    """A table may have a picture in one cell. It is cut only if the area reaches out of it."""
    return _touch(item.box, area) and (isinstance(item, Line) or not _is_inside(area, item.box.expanded(_MAX_GAP)))


def _touch(one: Box, other: Box) -> bool:
    return min(one.overlap(other)) > 0


def _is_inside(box: Box, area: Box) -> bool:
    return area.contains(box.x0, box.y0) and area.contains(box.x1, box.y1)
