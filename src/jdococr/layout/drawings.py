"""What a PDF page draws besides text: rules, and the figures that its pictures and shapes add up to."""

import ctypes
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import pypdfium2.raw as pdfium

from jdococr.layout.glyphs import Place
from jdococr.layout.page import Box

# In points.
_THIN, _STRAIGHT, _NEAR = 3.2, 0.6, 8
_MIN_FIGURE = 40
# A longer path is a drawing, whatever it is made of.
_MAX_SEGMENTS = 400
_MAX_PARTS = 5000
# A box with rounded corners has 18.
_PLAIN_SEGMENTS = 19
# Of the page. What is larger lies behind the text, as a scan does.
_MAX_FIGURE_SHARE = 0.7
_Matrix = tuple[float, float, float, float, float, float]


@dataclass
class Drawings:
    rules: list[Box] = field(default_factory=list)
    # Filled rectangles, which may be bars of a chart or only shading.
    patches: list[Box] = field(default_factory=list)
    # Curves and slanting lines.
    shapes: list[Box] = field(default_factory=list)
    pictures: list[Box] = field(default_factory=list)
    # Filled paths with as many turns as a letter drawn in outline has.
    outlines: list[Box] = field(default_factory=list)

    def figures(self, paper: Box) -> list[Box]:
        """A picture, or several shapes close together. A frame around them counts for nothing."""
        largest = _MAX_FIGURE_SHARE * paper.width * paper.height
        # A chart's bars differ in size. A table's shaded rows or cells do not, and count only as its rules would.
        alike = Counter((round(box.width), round(box.height)) for box in self.patches)
        bars = [box for box in self.patches if alike[round(box.width), round(box.height)] == 1]
        kinds = ((self.pictures, 3.0), (self.shapes, 1.0), (bars, 0.5), ([*self.patches, *self.rules], 0.1))
        parts = [(box, worth) for boxes, worth in kinds for box in boxes if box.width * box.height < largest]
        parts = parts[:: 1 + len(parts) // _MAX_PARTS]  # a sample of a scatter plot's points covers as much
        found = []
        for group in touching([box for box, _ in parts], _NEAR) if self.pictures or self.shapes or self.patches else ():
            own = [parts[index] for index in group]
            box = Box.around(part for part, _ in own)
            worths = [worth for part, worth in own if worth == 3 or box.share_in(part) < 0.85]
            drawn = sum(worth for worth in worths if worth > 0.1) + min(
                1, sum(worth for worth in worths if worth <= 0.1)
            )
            if drawn >= 2 and min(box.width, box.height) >= _MIN_FIGURE and box.width * box.height < largest:
                found.append(box)
        return found


def read_drawings(page: Any, place: Place) -> Drawings:
    found = Drawings()
    objects = (pdfium.FPDFPage_GetObject(page.raw, n) for n in range(pdfium.FPDFPage_CountObjects(page.raw)))
    _collect(objects, (1, 0, 0, 1, 0, 0), place, found)
    return found


def touching(boxes: Sequence[Box], near: float) -> list[list[int]]:
    """Groups of the boxes that are so near to each other, or to a group's own box."""
    bounds, members = np.empty((0, 4)), list[list[int]]()
    for index in sorted(range(len(boxes)), key=lambda index: -boxes[index].width - boxes[index].height):
        box, group = np.array(boxes[index]), [index]
        while (hit := ((bounds[:, :2] <= box[2:] + near) & (bounds[:, 2:] >= box[:2] - near)).all(1)).any():
            box = np.concatenate(
                [np.minimum(box[:2], bounds[hit, :2].min(0)), np.maximum(box[2:], bounds[hit, 2:].max(0))]
            )
            for other in np.flatnonzero(hit)[::-1]:
                taken = members.pop(other)
                taken += group
                group = taken
            bounds = bounds[~hit]
        bounds = np.vstack([bounds, box])
        members.append(group)
    return members


def _collect(objects: Iterator[Any], outer: _Matrix, place: Place, found: Drawings) -> None:
    edges = [ctypes.c_float() for _ in range(4)]
    for one in objects:
        kind = pdfium.FPDFPageObj_GetType(one)
        if kind == pdfium.FPDF_PAGEOBJ_FORM:
            inner = (pdfium.FPDFFormObj_GetObject(one, n) for n in range(pdfium.FPDFFormObj_CountObjects(one)))
            _collect(inner, _within(one, outer), place, found)
        elif kind != pdfium.FPDF_PAGEOBJ_TEXT and pdfium.FPDFPageObj_GetBounds(one, *edges):
            left, bottom, right, top = (edge.value for edge in edges)
            box = _between(_moved(outer, left, bottom), _moved(outer, right, top), place)
            if kind == pdfium.FPDF_PAGEOBJ_PATH:
                _add_path(one, box, outer, place, found)
            elif min(box.width, box.height) <= _THIN:
                found.rules.append(box)
            else:
                (found.pictures if kind == pdfium.FPDF_PAGEOBJ_IMAGE else found.patches).append(box)


def _add_path(path: Any, box: Box, outer: _Matrix, place: Place, found: Drawings) -> None:
    filled, stroked = ctypes.c_int(), ctypes.c_int()
    pdfium.FPDFPath_GetDrawMode(path, filled, stroked)
    if not stroked.value:
        colour = [ctypes.c_uint() for _ in range(4)]
        pdfium.FPDFPageObj_GetFillColor(path, *colour)
        if not filled.value or not colour[3].value or all(channel.value > 250 for channel in colour[:3]):
            return
    if filled.value and pdfium.FPDFPath_CountSegments(path) > _PLAIN_SEGMENTS and min(box.width, box.height) > _THIN:
        found.outlines.append(box)
    if min(box.width, box.height) <= _THIN:
        if max(box.width, box.height) > _THIN:
            found.rules.append(box)
    elif (sides := _straight_sides(path, _within(path, outer), place)) is None:
        found.shapes.append(box)
    elif stroked.value or len(sides) > 5:  # a frame may be drawn as the fill between two rectangles
        found.rules += [side for side in sides if max(side.width, side.height) > _THIN]
    else:
        found.patches.append(box)


def _straight_sides(path: Any, matrix: _Matrix, place: Place) -> list[Box] | None:
    """None unless all are level or upright."""
    if (count := pdfium.FPDFPath_CountSegments(path)) > _MAX_SEGMENTS:
        return None
    x, y, points = ctypes.c_float(), ctypes.c_float(), []
    for index in range(count):
        segment = pdfium.FPDFPath_GetPathSegment(path, index)
        if (kind := pdfium.FPDFPathSegment_GetType(segment)) == pdfium.FPDF_SEGMENT_BEZIERTO:
            return None
        pdfium.FPDFPathSegment_GetPoint(segment, x, y)
        points.append((_moved(matrix, x.value, y.value), kind == pdfium.FPDF_SEGMENT_LINETO))
    sides = [_between(start, end, place) for (start, _), (end, drawn) in pairwise(points) if drawn]
    return sides if all(min(side.width, side.height) < _STRAIGHT for side in sides) else None


def _within(one: Any, outer: _Matrix) -> _Matrix:
    own = pdfium.FS_MATRIX()
    pdfium.FPDFPageObj_GetMatrix(one, own)
    turning = (*outer[:4], 0, 0)
    return (*_moved(turning, own.a, own.b), *_moved(turning, own.c, own.d), *_moved(outer, own.e, own.f))


def _moved(matrix: _Matrix, x: float, y: float) -> tuple[float, float]:
    a, b, c, d, e, f = matrix
    return a * x + c * y + e, b * x + d * y + f


def _between(one: tuple[float, float], other: tuple[float, float], place: Place) -> Box:
    (left, right), (bottom, top) = sorted((one[0], other[0])), sorted((one[1], other[1]))
    return place(left, bottom, right, top)
