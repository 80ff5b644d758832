"""Reading the characters of a PDF page as glyphs, through PDFium."""

import ctypes
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import groupby
from typing import Any, NamedTuple

import pypdfium2.raw as pdfium

from jdococr.layout.boxes import Box
from jdococr.layout.characters import UNNAMED, are_codes_text, misnamed_fonts, to_text
from jdococr.layout.glyphs import SIDEWAYS, SKEWED, UPRIGHT, UPSIDE_DOWN, UPWARDS, Glyph
from jdococr.layout.page import CJK
from jdococr.layout.pdf_fonts import Font, read_font

# This share of the em box lies above the baseline.
_ASCENT = 0.88
_MIN_ORNAMENTS = 6
_DIGITS = set("0123456789")
# This converts a PDF rectangle (left, bottom, right, top) to a box on the page, rotated so that the text is upright.
ToBox = Callable[[float, float, float, float], Box]


class PageText(NamedTuple):
    # These are in PDFium's order, visible or not. A character that its font does not name is UNNAMED.
    glyphs: list[Glyph]
    # For each glyph, this has the address of the text object that draws it.
    objects: list[int]
    to_box: ToBox
    page_box: Box
    # The page was turned back by this many quarter turns, which makes most of its text upright.
    rotation: int


class _Style(NamedTuple):
    size: float
    weight: float
    rotation: int
    font: int


def address(handle: Any) -> int:
    return ctypes.addressof(handle.contents)


def read_text_layer(page: Any) -> PageText:
    fonts: dict[int, Font] = {}
    with closing(page.get_textpage()) as text_page:
        characters = _read_characters(text_page.raw, fonts)
    page_rotation = _page_rotation(characters, page.get_rotation())
    to_box = _converter(page.get_bbox(), page_rotation)
    page_box = to_box(*page.get_bbox())
    # A vertical font has each glyph's origin in the middle of its top edge.
    vertical_votes = Counter[int]()
    for _, style, x, _, left, *_ in characters:
        if style.rotation == UPRIGHT:
            vertical_votes[style.font] += 1 if x - left > 0.25 * style.size else -1
    misnamed = misnamed_fonts([row[0] for row in characters], [row[1].font for row in characters])
    glyphs, objects = [], []
    for text, (size, weight, rotation, font), x, y, left, bottom, right, top, space, text_object in characters:
        ascent, descent = _ASCENT * size, (1 - _ASCENT) * size
        if is_vertical := rotation == UPRIGHT and vertical_votes[font] > 0:
            box = to_box(x - size / 2, y - size, x + size / 2, y)
        elif rotation == UPRIGHT:
            box = to_box(x, y - descent, max(x, right), y + ascent)
        elif rotation == SIDEWAYS:
            box = to_box(x - descent, min(y, bottom), x + ascent, y)
        elif rotation == UPSIDE_DOWN:
            box = to_box(min(x, left), y - ascent, x, y + descent)
        elif rotation == UPWARDS:
            box = to_box(x - ascent, y, x + descent, max(y, top))
        else:
            box = to_box(left, bottom, right, top)
        if page_box.contains(*box.centre):
            rotation = SKEWED if rotation == SKEWED else (rotation - page_rotation) % 4
            text = UNNAMED if font in misnamed else text
            glyphs.append(Glyph(text, box, size, weight, rotation, is_vertical, space, 1, None, fonts[font].monospace))
            objects.append(text_object)
    return PageText(glyphs, objects, to_box, page_box, page_rotation)


def _read_characters(text_page: Any, fonts: dict[int, Font]) -> list[tuple]:
    """Return each glyph's text, style, origin, rectangle, preceding space and object, in the PDF's coordinates."""
    x, y, ink_left, ink_right, ink_bottom, ink_top = (ctypes.c_double() for _ in range(6))
    characters, rect, space = list[tuple](), pdfium.FS_RECTF(), ""
    for index, text, style, text_object in _read_texts(text_page, fonts):
        if text.isspace():
            space = "　" if text == "　" else " "
            continue
        pdfium.FPDFText_GetCharOrigin(text_page, index, x, y)
        pdfium.FPDFText_GetLooseCharBox(text_page, index, rect)
        if style.size < 1.5:  # A bitmap font does not report its scale.
            style = style._replace(size=max(1.5, round(rect.top - rect.bottom)))
        if text == UNNAMED or (text in _DIGITS and style.rotation == UPRIGHT):
            pdfium.FPDFText_GetCharBox(text_page, index, ink_left, ink_right, ink_bottom, ink_top)
            ink = min(ink_top.value - ink_bottom.value, ink_right.value - ink_left.value) / style.size
            if text == UNNAMED and ink < 0.005:  # A layout program's control characters print nothing.
                continue
            # A font may have superscript digits that the file lists as plain ones. Only their ink shows it.
            if text != UNNAMED and ink > 0 and 0.2 < (ink_bottom.value - y.value) / style.size < 0.6:
                style, y.value = style._replace(size=round(0.6 * style.size, 2)), ink_bottom.value
        place = x.value, y.value, rect.left, rect.bottom, rect.right, rect.top
        # One glyph may stand for several characters: a ligature, or a kanji with its variation selector.
        if characters and not space and characters[-1][2:8] == place and characters[-1][9] == text_object:
            characters[-1] = (characters[-1][0] + text, *characters[-1][1:])
        else:
            characters.append((text, style, *place, space, text_object))
        space = ""
    return characters


def _read_texts(text_page: Any, fonts: dict[int, Font]) -> Iterator[tuple[int, str, _Style, int]]:
    """Yield the index, text, style and object of each character that the file has, without those that PDFium adds."""
    entries, styles, unnamed = list[list[int]](), dict[int, _Style](), defaultdict[int, list[int]](list)
    for index in range(pdfium.FPDFText_CountChars(text_page)):
        code = pdfium.FPDFText_GetUnicode(text_page, index)
        if code in (10, 13, 32) and pdfium.FPDFText_IsGenerated(text_page, index):
            # The box of an f reaches into the gap after it, so only there PDFium's guess at a space is needed.
            follows_f = code == 32 and entries and entries[-1][1] == ord("f")
            if follows_f and pdfium.FPDFText_GetUnicode(text_page, index + 1) < 128:
                entries.append([index, code, False, entries[-1][3]])
            continue
        if 0xDC00 <= code < 0xE000 and entries and 0xD800 <= entries[-1][1] < 0xDC00:
            entries[-1][1] = 0x10000 + (entries[-1][1] - 0xD800 << 10) + code - 0xDC00
        elif handle := pdfium.FPDFText_GetTextObject(text_page, index):
            if (text_object := address(handle)) not in styles:
                styles[text_object] = _read_style(text_page, index, handle, fonts)
            if is_unnamed := pdfium.FPDFText_HasUnicodeMapError(text_page, index):
                unnamed[styles[text_object].font].append(code)
            entries.append([index, code, is_unnamed, text_object])
    trusted = {font for font, codes in unnamed.items() if are_codes_text(codes, fonts[font].name)}
    for (code, is_unnamed, font), group in groupby(entries, lambda entry: (entry[1], entry[2], styles[entry[3]].font)):
        is_named = (not is_unnamed or font in trusted) and not 0xD800 <= code < 0xE000
        text, copies = to_text(code, fonts[font].name, is_named), list(group)
        # A wavy rule or a shading may be set as a row of one ornament, which is not text.
        if text and not (text == UNNAMED and len(copies) >= _MIN_ORNAMENTS and code not in (0, ord(UNNAMED))):
            for index, _, _, text_object in copies:
                yield index, text, styles[text_object], text_object


def _read_style(text_page: Any, index: int, text_object: Any, fonts: dict[int, Font]) -> _Style:
    matrix, size = pdfium.FS_MATRIX(), pdfium.FPDFText_GetFontSize(text_page, index)
    pdfium.FPDFText_GetMatrix(text_page, index, matrix)
    quarters = -math.atan2(matrix.b * size, matrix.a * size) / (math.pi / 2)
    rotation = round(quarters) % 4 if abs(quarters - round(quarters)) < 0.1 else SKEWED
    handle = pdfium.FPDFTextObj_GetFont(text_object)
    if (font := address(handle)) not in fonts:
        fonts[font] = read_font(handle)
    weight = fonts[font].weight
    if weight < 2 and pdfium.FPDFTextObj_GetTextRenderMode(text_object) == pdfium.FPDF_TEXTRENDERMODE_FILL_STROKE:
        weight += 2  # An outline around the glyph stands in for a bold font.
    # The scale is taken from the matrix's area, because a slant lengthens its vertical side but keeps its area.
    scale = abs(matrix.a * matrix.d - matrix.b * matrix.c) / (math.hypot(matrix.a, matrix.b) or 1)
    return _Style(round(abs(size) * scale, 2), weight, rotation, font)


def _page_rotation(characters: list[tuple], declared: int) -> int:
    """Return the most common rotation. Japanese decides if there is any, since vertical text sets Latin sideways."""
    counts = Counter(style.rotation for text, style, *_ in characters if text.isalpha() and CJK.match(text))
    if counts.total() < 5:
        counts = Counter(style.rotation for _, style, *_ in characters if declared or style.rotation != SIDEWAYS)
    del counts[SKEWED]
    return max(counts, key=counts.__getitem__, default=UPRIGHT)


def _converter(crop_box: tuple[float, float, float, float], rotation: int) -> ToBox:
    left, bottom, right, top = crop_box
    return (
        lambda x0, y0, x1, y1: Box(x0 - left, top - y1, x1 - left, top - y0),
        lambda x0, y0, x1, y1: Box(top - y1, right - x1, top - y0, right - x0),
        lambda x0, y0, x1, y1: Box(right - x1, y0 - bottom, right - x0, y1 - bottom),
        lambda x0, y0, x1, y1: Box(y0 - bottom, x0 - left, y1 - bottom, x1 - left),
    )[rotation]
