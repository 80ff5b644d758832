"""Reading the characters of a PDF page as glyphs, through PDFium."""

import ctypes
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from functools import cache
from typing import Any, NamedTuple

import pypdfium2.raw as pdfium

from jdococr.layout.glyphs import SIDEWAYS, SKEWED, UPRIGHT, UPSIDE_DOWN, UPWARDS, Glyph
from jdococr.layout.page import CJK, Box

# This share of the em box lies above the baseline.
_ASCENT = 0.88
_BOLD = re.compile(r"bold|heavy|black|demi|[-_ ]W[6-9]|(CM|SF)BX|-[BH]$", re.IGNORECASE)
_GOTHIC = re.compile(r"goth|sans|kaku|maru|meiryo|arial|helvetica|(?-i:Go)|ipa\w*g$|ゴシック", re.IGNORECASE)
# Fonts share one glyph between a kanji and its radical, and PDF writers then name the radical. NFKC lacks these.
_RADICALS = dict(zip("⺠⻁⻄⻆⻑⻘⻝⻣⻤⻨⻩⻫⻭⻯⻲", "民虎西角長青食骨鬼麦黄斉歯竜亀", strict=True))
_DIGITS = set("0123456789")
_HYPHENS = (0x02, 0xAD, 0xFFFE)
# This converts a PDF rectangle (left, bottom, right, top) to a box on the page, rotated so that the text is upright.
ToBox = Callable[[float, float, float, float], Box]


class _Style(NamedTuple):
    size: float
    weight: int
    rotation: int
    font: int
    is_mapped: bool


def read_glyphs(page: Any) -> tuple[list[Glyph], ToBox, Box]:
    """Return a PDFium page's glyphs in the file's order, the conversion of its coordinates, and the page's box."""
    with closing(page.get_textpage()) as text_page:
        characters = _read_characters(text_page.raw)
    page_rotation = _page_rotation(characters, page.get_rotation())
    to_box = _converter(page.get_bbox(), page_rotation)
    page_box = to_box(*page.get_bbox())
    # A vertical font has each glyph's origin in the middle of its top edge.
    vertical_votes = Counter[int]()
    for _, style, x, _, left, *_ in characters:
        if style.rotation == UPRIGHT:
            vertical_votes[style.font] += 1 if x - left > 0.25 * style.size else -1
    glyphs, seen = [], set()
    for text, (size, weight, rotation, font, _), x, y, left, bottom, right, top, space in characters:
        ascent, descent = _ASCENT * size, (1 - _ASCENT) * size
        if vertical_font := rotation == UPRIGHT and vertical_votes[font] > 0:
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
        # Text with an outline, a shadow or fake bold is drawn more than once.
        key = text, round(x * 5 / size), round(y * 5 / size)
        if page_box.contains(*box.centre) and key not in seen:
            seen.add(key)
            rotation = SKEWED if rotation == SKEWED else (rotation - page_rotation) % 4
            glyphs.append(Glyph(text, box, size, weight, rotation, vertical_font, space))
    return glyphs, to_box, page_box


def _read_characters(text_page: Any) -> list[tuple]:
    """Return each character's text, style, origin, rectangle and preceding space, in the PDF's coordinates."""
    x, y, ink_left, ink_right, ink_bottom, ink_top = (ctypes.c_double() for _ in range(6))
    characters, rect, space = list[tuple](), pdfium.FS_RECTF(), ""
    styles, font_weights = dict[int, _Style](), dict[int, int]()
    for index in range(pdfium.FPDFText_CountChars(text_page)):
        code = pdfium.FPDFText_GetUnicode(text_page, index)
        text = _to_text(code)
        if text.isspace():
            if text not in "\r\n" and not pdfium.FPDFText_IsGenerated(text_page, index):
                space = "　" if text == "　" else " "
            continue
        if 0xDC00 <= code < 0xE000 and characters and 0xD800 <= ord(characters[-1][0][0]) < 0xDC00:
            pair = (characters[-1][0] + text).encode("utf-16", "surrogatepass").decode("utf-16")
            characters[-1] = (pair, *characters[-1][1:])
            continue
        if not (text_object := pdfium.FPDFText_GetTextObject(text_page, index)):
            continue
        if (key := ctypes.addressof(text_object.contents)) not in styles:
            styles[key] = _read_style(text_page, index, text_object, font_weights)
        pdfium.FPDFText_GetCharOrigin(text_page, index, x, y)
        pdfium.FPDFText_GetLooseCharBox(text_page, index, rect)
        if (style := styles[key]).size < 1.5:  # A bitmap font does not report its scale.
            style = style._replace(size=max(1.5, round(rect.top - rect.bottom)))
        # A font may have superscript digits that the file lists as plain ones. Only their ink shows it.
        is_digit = text in _DIGITS and style.rotation == UPRIGHT
        if is_digit and pdfium.FPDFText_GetCharBox(text_page, index, ink_left, ink_right, ink_bottom, ink_top):
            rise = (ink_bottom.value - y.value) / style.size
            if 0.2 < rise < 0.6 and ink_top.value > ink_bottom.value:
                style, y.value = style._replace(size=round(0.6 * style.size, 2)), ink_bottom.value
        text = text if style.is_mapped or not pdfium.FPDFText_HasUnicodeMapError(text_page, index) else "\ufffd"
        characters.append((text, style, x.value, y.value, rect.left, rect.bottom, rect.right, rect.top, space))
        space = ""
    return characters


def _read_style(text_page: Any, index: int, text_object: Any, font_weights: dict[int, int]) -> _Style:
    matrix, size = pdfium.FS_MATRIX(), pdfium.FPDFText_GetFontSize(text_page, index)
    pdfium.FPDFText_GetMatrix(text_page, index, matrix)
    quarters = -math.atan2(matrix.b * size, matrix.a * size) / (math.pi / 2)
    rotation = round(quarters) % 4 if abs(quarters - round(quarters)) < 0.1 else SKEWED
    font = pdfium.FPDFTextObj_GetFont(text_object)
    if (key := ctypes.addressof(font.contents)) not in font_weights:
        buffer = ctypes.create_string_buffer(256)
        pdfium.FPDFFont_GetBaseFontName(font, buffer, len(buffer))
        name = buffer.value.decode("cp932", "replace").rpartition("+")[2]
        font_weights[key] = 2 * bool(_BOLD.search(name)) + bool(_GOTHIC.search(name))
    is_fake_bold = pdfium.FPDFTextObj_GetTextRenderMode(text_object) == pdfium.FPDF_TEXTRENDERMODE_FILL_STROKE
    is_mapped = not pdfium.FPDFText_HasUnicodeMapError(text_page, index)
    # The scale is taken from the matrix's area, because a slant lengthens its vertical side but keeps its area.
    scale = abs(matrix.a * matrix.d - matrix.b * matrix.c) / (math.hypot(matrix.a, matrix.b) or 1)
    return _Style(round(abs(size) * scale, 2), font_weights[key] | 2 * is_fake_bold, rotation, key, is_mapped)


@cache
def _to_text(code: int) -> str:
    """Return the text that the author typed. The PDF may name a radical, a ligature or a vertical form instead."""
    text = "-" if code in _HYPHENS else chr(code) if code <= 0x10FFFF else "\ufffd"
    if 0x2E80 <= code < 0x2FE0 or 0xFB00 <= code <= 0xFB06:
        return _RADICALS.get(text) or unicodedata.normalize("NFKC", text)
    if (parts := unicodedata.decomposition(text).split())[:1] == ["<vertical>"] and code >= 0xFE10:
        horizontal = int(parts[1], 16)
        return chr(horizontal + 0xFEE0 if horizontal < 0x80 else horizontal)
    return text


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
