"""The objects of a PDF page in the order in which they are painted, and the drawings among them."""

import ctypes
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import pypdfium2.raw as pdfium

from jdococr.layout.boxes import Box
from jdococr.layout.drawings import Drawings
from jdococr.layout.pdf_text import ToBox, address

# These lengths are in points. The drift is how far a horizontal or vertical segment may deviate from its axis.
_MAX_RULE_THICKNESS, _MAX_DRIFT = 3.2, 0.6
# A box with rounded corners has 18 segments. A filled path with more than this may be a letter.
_MAX_SIMPLE_SEGMENTS = 19
_MAX_CLIP_SEGMENTS = 64
_Matrix = tuple[float, float, float, float, float, float]


class TextObject(NamedTuple):
    handle: Any
    order: int
    # Nothing outside this box is painted.
    clip: Box | None
    in_form: bool


class Paint(NamedTuple):
    """An area that something other than text fills."""

    handle: Any
    order: int
    box: Box
    # This is the grey level from 0 to 255, or None for a picture or a gradient.
    grey: float | None
    # A solid area is an opaque rectangle, which hides everything under it.
    is_solid: bool
    # A picture or an intricate shape may show words.
    may_be_writing: bool


@dataclass
class PageObjects:
    # The key is the object's address.
    texts: dict[int, TextObject] = field(default_factory=dict)
    # These are the handles of all other objects.
    graphics: list[Any] = field(default_factory=list)
    paints: list[Paint] = field(default_factory=list)
    drawings: Drawings = field(default_factory=Drawings)


def read_objects(page: Any, to_box: ToBox) -> PageObjects:
    reader = _Reader(to_box)
    handles = (pdfium.FPDFPage_GetObject(page.raw, n) for n in range(pdfium.FPDFPage_CountObjects(page.raw)))
    reader.add(handles, (1, 0, 0, 1, 0, 0), None, in_form=False)
    return reader.objects


_RGBA = [ctypes.c_uint() for _ in range(4)]


def fill_colour(handle: Any, read: Callable[..., bool] = pdfium.FPDFPageObj_GetFillColor) -> tuple[float, int]:
    """Return an object's grey level and its opacity, both from 0 to 255."""
    red, green, blue, alpha = _RGBA
    if not read(handle, red, green, blue, alpha):
        return 0, 255
    return 0.3 * red.value + 0.59 * green.value + 0.11 * blue.value, alpha.value


class _Reader:
    def __init__(self, to_box: ToBox) -> None:
        self.to_box, self.objects, self.order = to_box, PageObjects(), 0

    def add(self, handles: Iterator[Any], matrix: _Matrix, outer_clip: Box | None, in_form: bool) -> None:
        edges, drawings = [ctypes.c_float() for _ in range(4)], self.objects.drawings
        for handle in handles:
            self.order += 1
            kind, clip = pdfium.FPDFPageObj_GetType(handle), self._clip(handle, matrix, outer_clip)
            if kind == pdfium.FPDF_PAGEOBJ_TEXT:
                self.objects.texts[address(handle)] = TextObject(handle, self.order, clip, in_form)
            elif kind == pdfium.FPDF_PAGEOBJ_FORM:
                count = pdfium.FPDFFormObj_CountObjects(handle)
                children = (pdfium.FPDFFormObj_GetObject(handle, n) for n in range(count))
                self.add(children, _compose(handle, matrix), clip, in_form=True)
            elif pdfium.FPDFPageObj_GetBounds(handle, *edges):
                self.objects.graphics.append(handle)
                left, bottom, right, top = (edge.value for edge in edges)
                box = self._around([_transform(matrix, left, bottom), _transform(matrix, right, top)])
                if not (box := _clipped(box, clip)).is_valid:
                    continue
                if kind == pdfium.FPDF_PAGEOBJ_PATH:
                    self._add_path(handle, box, _compose(handle, matrix), clip)
                elif _is_thin(box):
                    drawings.rules.append(box)
                else:
                    is_picture = kind == pdfium.FPDF_PAGEOBJ_IMAGE
                    (drawings.pictures if is_picture else drawings.rectangles).append(box)
                    self.objects.paints.append(Paint(handle, self.order, box, None, False, is_picture))

    def _add_path(self, path: Any, box: Box, matrix: _Matrix, clip: Box | None) -> None:
        filled, stroked, drawings = ctypes.c_int(), ctypes.c_int(), self.objects.drawings
        pdfium.FPDFPath_GetDrawMode(path, filled, stroked)
        grey, alpha = fill_colour(path)
        stroke_grey, stroke_alpha = fill_colour(path, pdfium.FPDFPageObj_GetStrokeColor)
        is_filled, is_stroked = bool(filled.value and alpha), bool(stroked.value and stroke_alpha)
        if not (is_filled or is_stroked):
            return
        parts = [[box]] if _is_thin(box) else self._axis_aligned_parts(path, matrix)
        # Many programs draw all the rules of a table as one path of thin rectangles.
        are_rules = parts is not None and all(_is_thin(Box.around(sides)) for sides in parts)
        if is_filled and not are_rules:
            is_solid = alpha == 255 and parts is not None and len(parts) == 1 and len(parts[0]) <= 4 and clip is None
            is_intricate = pdfium.FPDFPath_CountSegments(path) > _MAX_SIMPLE_SEGMENTS
            self.objects.paints.append(Paint(path, self.order, box, grey, is_solid, is_intricate))
            drawings.outlines += [box] * is_intricate
        elif is_stroked and not _is_thin(box) and _stroke_width(path, matrix) > 2 * _MAX_RULE_THICKNESS:
            self.objects.paints.append(Paint(path, self.order, box, stroke_grey, False, False))
        if not is_stroked and grey > 250:
            return
        if parts is None:
            drawings.shapes.append(box)
            return
        for sides in parts:
            whole = Box.around(sides)
            # A frame may be drawn as the fill between two rectangles.
            is_frame = is_stroked or len(sides) > 5 or (len(parts) == 2 and min(Box.around(parts[0]).overlap(box)) > 0)
            if _is_thin(whole) or is_frame:
                rules = (_clipped(rule, clip) for rule in ([whole] if _is_thin(whole) else sides))
                drawings.rules += [r for r in rules if r.is_valid and max(r.width, r.height) > _MAX_RULE_THICKNESS]
            elif (whole := _clipped(whole, clip)).is_valid:
                drawings.rectangles.append(whole)

    def _axis_aligned_parts(self, path: Any, matrix: _Matrix) -> list[list[Box]] | None:
        """Return the segments of each subpath as boxes, or None unless all of them are horizontal or vertical."""
        subpaths: list[list[tuple[float, float]]] = []
        for index in range(pdfium.FPDFPath_CountSegments(path)):
            segment = pdfium.FPDFPath_GetPathSegment(path, index)
            kind, (x, y) = pdfium.FPDFPathSegment_GetType(segment), _point(segment, matrix)
            if kind == pdfium.FPDF_SEGMENT_MOVETO or not subpaths:
                subpaths.append([])
            elif kind != pdfium.FPDF_SEGMENT_LINETO or (
                min(abs(x - subpaths[-1][-1][0]), abs(y - subpaths[-1][-1][1])) >= _MAX_DRIFT
            ):
                return None
            subpaths[-1].append((x, y))
        return [[self._around(pair) for pair in pairwise(points)] for points in subpaths if len(points) > 1]

    def _clip(self, handle: Any, matrix: _Matrix, clip: Box | None) -> Box | None:
        """Return the box around the object's clipping paths. PDFium has already dropped those that cut nothing."""
        paths = pdfium.FPDFPageObj_GetClipPath(handle)
        for path in range(pdfium.FPDFClipPath_CountPaths(paths)):
            if 0 < (count := pdfium.FPDFClipPath_CountPathSegments(paths, path)) <= _MAX_CLIP_SEGMENTS:
                points = [_point(pdfium.FPDFClipPath_GetPathSegment(paths, path, n), matrix) for n in range(count)]
                clip = _clipped(self._around(points), clip)
        return clip

    def _around(self, points: Any) -> Box:
        xs, ys = zip(*points, strict=True)
        return self.to_box(min(xs), min(ys), max(xs), max(ys))


def _is_thin(box: Box) -> bool:
    return min(box.width, box.height) <= _MAX_RULE_THICKNESS


def _stroke_width(path: Any, matrix: _Matrix) -> float:
    pdfium.FPDFPageObj_GetStrokeWidth(path, width := ctypes.c_float())
    return width.value * math.sqrt(abs(matrix[0] * matrix[3] - matrix[1] * matrix[2]))


def _clipped(box: Box, clip: Box | None) -> Box:
    return box if clip is None else box.intersection(clip)


def _point(segment: Any, matrix: _Matrix) -> tuple[float, float]:
    pdfium.FPDFPathSegment_GetPoint(segment, x := ctypes.c_float(), y := ctypes.c_float())
    return _transform(matrix, x.value, y.value)


def _compose(handle: Any, outer: _Matrix) -> _Matrix:
    """Return the object's matrix, followed by that of the form that holds it."""
    pdfium.FPDFPageObj_GetMatrix(handle, m := pdfium.FS_MATRIX())
    linear = (*outer[:4], 0, 0)
    return (*_transform(linear, m.a, m.b), *_transform(linear, m.c, m.d), *_transform(outer, m.e, m.f))


def _transform(matrix: _Matrix, x: float, y: float) -> tuple[float, float]:
    a, b, c, d, e, f = matrix
    return a * x + c * y + e, b * x + d * y + f
