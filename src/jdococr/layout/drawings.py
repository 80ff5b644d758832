"""What a PDF page draws besides text: rules, pictures and shapes, and the figures that they form."""

import ctypes
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import pypdfium2.raw as pdfium

from jdococr.layout.page import Box
from jdococr.layout.pdf_text import ToBox

# These lengths are in points. The drift is how far a horizontal or vertical segment may deviate from its axis.
_MAX_RULE_THICKNESS, _MAX_DRIFT, _MAX_GAP_IN_FIGURE, _MIN_FIGURE_SIDE = 3.2, 0.6, 8, 40
# A path with more segments is a shape, even if all of them are straight.
_MAX_SEGMENTS = 400
_MAX_PARTS = 5000
# A box with rounded corners has 18 segments. A filled path with more than this may be a letter.
_MAX_SIMPLE_SEGMENTS = 19
# Anything that covers more of the page is a background, as a scan is.
_MAX_FIGURE_SHARE = 0.7
_Matrix = tuple[float, float, float, float, float, float]


@dataclass
class Drawings:
    rules: list[Box] = field(default_factory=list)
    # A filled rectangle may be a chart's bar or only shading.
    rectangles: list[Box] = field(default_factory=list)
    # A shape is a path with curves or diagonal lines.
    shapes: list[Box] = field(default_factory=list)
    pictures: list[Box] = field(default_factory=list)
    # These filled paths have enough segments to be letters that were converted to outlines.
    outlines: list[Box] = field(default_factory=list)

    def figures(self, page_box: Box) -> list[Box]:
        """Return a box for each picture and each cluster of shapes. A frame around a cluster adds no score to it."""
        if not (self.pictures or self.shapes or self.rectangles):
            return []
        max_area = _MAX_FIGURE_SHARE * page_box.width * page_box.height
        # A chart's bars differ in size. A table's shaded rows or cells do not, and score only as much as rules.
        sizes = Counter((round(box.width), round(box.height)) for box in self.rectangles)
        bars = [box for box in self.rectangles if sizes[round(box.width), round(box.height)] == 1]
        kinds = ((self.pictures, 3.0), (self.shapes, 1.0), (bars, 0.5), ([*self.rectangles, *self.rules], 0.1))
        parts = [(box, score) for boxes, score in kinds for box in boxes if box.area < max_area]
        parts = parts[:: 1 + len(parts) // _MAX_PARTS]  # A sample of a scatter plot's points covers the same area.
        figures = []
        for indices in _cluster([box for box, _ in parts], _MAX_GAP_IN_FIGURE):
            cluster = [parts[index] for index in indices]
            box = Box.around(part for part, _ in cluster)
            scores = [score for part, score in cluster if score == 3 or box.share_in(part) < 0.85]
            total = sum(s for s in scores if s > 0.1) + min(1, sum(s for s in scores if s <= 0.1))
            if total >= 2 and min(box.width, box.height) >= _MIN_FIGURE_SIDE and box.area < max_area:
                figures.append(box)
        return figures


def read_drawings(page: Any, to_box: ToBox) -> Drawings:
    """Classify the objects of a PDFium page that are not text. `to_box` comes from `read_glyphs`."""
    drawings = Drawings()
    objects = (pdfium.FPDFPage_GetObject(page.raw, n) for n in range(pdfium.FPDFPage_CountObjects(page.raw)))
    _add_objects(objects, (1, 0, 0, 1, 0, 0), to_box, drawings)
    return drawings


def _cluster(boxes: Sequence[Box], max_gap: float) -> list[list[int]]:
    """Return clusters of indices. A box joins a cluster if it is within `max_gap` of the cluster's bounding box."""
    bounds, clusters = np.empty((0, 4)), list[list[int]]()
    for index in sorted(range(len(boxes)), key=lambda index: -boxes[index].width - boxes[index].height):
        box, cluster = np.array(boxes[index]), [index]
        while (near := ((bounds[:, :2] <= box[2:] + max_gap) & (bounds[:, 2:] >= box[:2] - max_gap)).all(1)).any():
            joined = np.vstack([box, bounds[near]])
            box, bounds = np.concatenate([joined[:, :2].min(0), joined[:, 2:].max(0)]), bounds[~near]
            for other in np.flatnonzero(near)[::-1]:
                clusters[other] += cluster
                cluster = clusters.pop(other)
        bounds = np.vstack([bounds, box])
        clusters.append(cluster)
    return clusters


def _add_objects(objects: Iterator[Any], matrix: _Matrix, to_box: ToBox, drawings: Drawings) -> None:
    edges = [ctypes.c_float() for _ in range(4)]
    for obj in objects:
        kind = pdfium.FPDFPageObj_GetType(obj)
        if kind == pdfium.FPDF_PAGEOBJ_FORM:
            children = (pdfium.FPDFFormObj_GetObject(obj, n) for n in range(pdfium.FPDFFormObj_CountObjects(obj)))
            _add_objects(children, _compose(obj, matrix), to_box, drawings)
        elif kind != pdfium.FPDF_PAGEOBJ_TEXT and pdfium.FPDFPageObj_GetBounds(obj, *edges):
            left, bottom, right, top = (edge.value for edge in edges)
            box = _box_between(_transform(matrix, left, bottom), _transform(matrix, right, top), to_box)
            if kind == pdfium.FPDF_PAGEOBJ_PATH:
                _add_path(obj, box, matrix, to_box, drawings)
            elif min(box.width, box.height) <= _MAX_RULE_THICKNESS:
                drawings.rules.append(box)
            else:
                (drawings.pictures if kind == pdfium.FPDF_PAGEOBJ_IMAGE else drawings.rectangles).append(box)


def _add_path(path: Any, box: Box, matrix: _Matrix, to_box: ToBox, drawings: Drawings) -> None:
    filled, stroked = ctypes.c_int(), ctypes.c_int()
    pdfium.FPDFPath_GetDrawMode(path, filled, stroked)
    if not stroked.value:
        rgba = [ctypes.c_uint() for _ in range(4)]
        pdfium.FPDFPageObj_GetFillColor(path, *rgba)
        if not filled.value or not rgba[3].value or all(channel.value > 250 for channel in rgba[:3]):
            return
    is_thin = min(box.width, box.height) <= _MAX_RULE_THICKNESS
    if filled.value and not is_thin and pdfium.FPDFPath_CountSegments(path) > _MAX_SIMPLE_SEGMENTS:
        drawings.outlines.append(box)
    if (sides := [box] if is_thin else _axis_aligned_sides(path, _compose(path, matrix), to_box)) is None:
        drawings.shapes.append(box)
    elif is_thin or stroked.value or len(sides) > 5:  # A frame may be drawn as the fill between two rectangles.
        drawings.rules += [side for side in sides if max(side.width, side.height) > _MAX_RULE_THICKNESS]
    else:
        drawings.rectangles.append(box)


def _axis_aligned_sides(path: Any, matrix: _Matrix, to_box: ToBox) -> list[Box] | None:
    """Return the path's segments as boxes, or None unless all of them are horizontal or vertical."""
    if (count := pdfium.FPDFPath_CountSegments(path)) > _MAX_SEGMENTS:
        return None
    x, y, points = ctypes.c_float(), ctypes.c_float(), []
    for index in range(count):
        segment = pdfium.FPDFPath_GetPathSegment(path, index)
        if (kind := pdfium.FPDFPathSegment_GetType(segment)) == pdfium.FPDF_SEGMENT_BEZIERTO:
            return None
        pdfium.FPDFPathSegment_GetPoint(segment, x, y)
        points.append((_transform(matrix, x.value, y.value), kind == pdfium.FPDF_SEGMENT_LINETO))
    sides = [_box_between(start, end, to_box) for (start, _), (end, is_drawn) in pairwise(points) if is_drawn]
    return sides if all(min(side.width, side.height) < _MAX_DRIFT for side in sides) else None


def _compose(obj: Any, outer: _Matrix) -> _Matrix:
    """Return the object's matrix, followed by that of the form that holds it."""
    pdfium.FPDFPageObj_GetMatrix(obj, m := pdfium.FS_MATRIX())
    linear = (*outer[:4], 0, 0)
    return (*_transform(linear, m.a, m.b), *_transform(linear, m.c, m.d), *_transform(outer, m.e, m.f))


def _transform(matrix: _Matrix, x: float, y: float) -> tuple[float, float]:
    a, b, c, d, e, f = matrix
    return a * x + c * y + e, b * x + d * y + f


def _box_between(start: tuple[float, float], end: tuple[float, float], to_box: ToBox) -> Box:
    (left, right), (bottom, top) = sorted((start[0], end[0])), sorted((start[1], end[1]))
    return to_box(left, bottom, right, top)
