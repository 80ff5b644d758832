"""What a tagged PDF says about its own structure: the roles and the order of a page's text."""

import ctypes
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import pypdfium2.raw as pdfium

from jdococr.layout.glyphs import Tag
from jdococr.layout.page import ARTIFACT, BODY, HEADING

_HEADING = re.compile(r"H[1-6]?|Title")
# These elements are parts of a paragraph.
_INLINE = {"Span", "Link", "Reference", "Quote", "Code", "Em", "Strong", "NonStruct", "Lbl", "Ruby", "RB", "RT", "RP"}
# Every page lists all the children of an element, so a longer list would take quadratic time.
_MAX_CHILDREN, _MAX_DEPTH = 5000, 40


class Marks(NamedTuple):
    tag: Tag | None
    # This is the object's place in the structure tree, which is the order that the author meant.
    rank: int | None
    # An optional layer may be turned off.
    is_optional: bool


_UNMARKED = Marks(None, None, False)


class PageTags:
    def __init__(self, page: Any) -> None:
        self._marks: dict[int, Marks] = {}
        self._blocks = 0
        if tree := pdfium.FPDF_StructTree_GetForPage(page.raw):
            for index in range(min(_MAX_CHILDREN, pdfium.FPDF_StructTree_CountChildren(tree))):
                if element := pdfium.FPDF_StructTree_GetChildAtIndex(tree, index):
                    self._add(element, Tag(BODY, 0), 0)
            pdfium.FPDF_StructTree_Close(tree)

    def of(self, handle: Any) -> Marks:
        """Return what the marks around a text object say about it."""
        if not (count := pdfium.FPDFPageObj_CountMarks(handle)):
            return _UNMARKED
        if marks := self._marks.get(pdfium.FPDFPageObj_GetMarkedContentID(handle)):
            return marks
        names = [_mark_name(pdfium.FPDFPageObj_GetMark(handle, index)) for index in range(count)]
        return Marks(Tag(ARTIFACT, 0) if "Artifact" in names else None, None, "OC" in names)

    def _add(self, element: Any, tag: Tag, depth: int) -> None:
        if (kind := read_string(pdfium.FPDF_StructElement_GetType, element)) not in _INLINE:
            self._blocks += 1
            tag = Tag(HEADING if _HEADING.fullmatch(kind) else tag.role, self._blocks)
        count = pdfium.FPDF_StructElement_CountChildren(element)
        for index in range(count if count <= _MAX_CHILDREN and depth < _MAX_DEPTH else 0):
            if child := pdfium.FPDF_StructElement_GetChildAtIndex(element, index):
                self._add(child, tag, depth + 1)
            elif (content := pdfium.FPDF_StructElement_GetChildMarkedContentID(element, index)) >= 0:
                self._marks[content] = Marks(tag, len(self._marks), False)


def read_string(read: Callable[..., int], *arguments: Any) -> str:
    """Call one of PDFium's functions that fill a buffer with UTF-16 and return its length."""
    buffer = ctypes.create_string_buffer(read(*arguments, None, 0))
    read(*arguments, ctypes.cast(buffer, read.argtypes[-2]), len(buffer))  # type: ignore[attr-defined]
    return buffer.raw[:-2].decode("utf-16-le", "replace")


def _mark_name(mark: Any) -> str:
    buffer, length = (ctypes.c_ushort * 32)(), ctypes.c_ulong()
    pdfium.FPDFPageObjMark_GetName(mark, buffer, ctypes.sizeof(buffer), length)
    return bytes(buffer).decode("utf-16-le", "replace").partition("\0")[0]
