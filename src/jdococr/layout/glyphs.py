"""A PDF page's characters, each in the square that a typesetter would give it."""

import ctypes
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import pypdfium2.raw as pdfium

from jdococr.layout.page import WIDE, Box

# How a glyph is turned on the page: clockwise in quarters, or at some other angle.
UPRIGHT, SIDEWAYS, UPSIDE_DOWN, UPWARDS, ASKEW = range(5)
# Of the square, the part above the baseline.
_ASCENT = 0.88
_BOLD = re.compile(r"bold|heavy|black|demi|[-_ ]W[6-9]|(CM|SF)BX|-[BH]$", re.IGNORECASE)
_GOTHIC = re.compile(r"goth|sans|kaku|maru|meiryo|arial|helvetica|(?-i:Go)|ipa\w*g$|ゴシック", re.IGNORECASE)
# Fonts share one glyph between a kanji and its radical, and PDF writers then name the radical. NFKC lacks these.
_RADICALS = dict(zip("⺠⻁⻄⻆⻑⻘⻝⻣⻤⻨⻩⻫⻭⻯⻲", "民虎西角長青食骨鬼麦黄斉歯竜亀", strict=True))
_DIGITS = set("0123456789")
_HYPHENS = (0x02, 0xAD, 0xFFFE)
_FILL_AND_STROKE = 2
Place = Callable[[float, float, float, float], Box]


class Glyph(NamedTuple):
    text: str
    box: Box
    size: float
    weight: int
    turn: int
    # Whether its font is one for vertical writing.
    vertical: bool
    # The white space that was typed before it.
    space: str


class _Style(NamedTuple):
    size: float
    weight: int
    turn: int
    font: int
    is_mapped: bool


def read_glyphs(page: Any) -> tuple[list[Glyph], Place, Box]:
    """In the file's order. Also gives how the PDF's coordinates become ours, and the page in ours."""
    text_page = page.get_textpage()
    try:
        found = _characters(text_page.raw)
    finally:
        text_page.close()
    turn = _page_turn(found, page.get_rotation())
    place = _placing(page.get_bbox(), turn)
    paper = place(*page.get_bbox())
    # A vertical font hangs each glyph from the middle of its top edge.
    hung = Counter[int]()
    for _, style, x, _, left, *_ in found:
        if style.turn == UPRIGHT:
            hung[style.font] += 1 if x - left > 0.25 * style.size else -1
    glyphs, drawn = [], set()
    for text, (size, weight, own, font, _), x, y, left, bottom, right, top, space in found:
        up, down, vertical = _ASCENT * size, (1 - _ASCENT) * size, own == UPRIGHT and hung[font] > 0
        if vertical:
            box = place(x - size / 2, y - size, x + size / 2, y)
        elif own == UPRIGHT:
            box = place(x, y - down, max(x, right), y + up)
        elif own == SIDEWAYS:
            box = place(x - down, min(y, bottom), x + up, y)
        elif own == UPSIDE_DOWN:
            box = place(min(x, left), y - up, x, y + down)
        elif own == UPWARDS:
            box = place(x - up, y, x + down, max(y, top))
        else:
            box = place(left, bottom, right, top)
        # Outlined, shadowed or falsely bold text is drawn more than once.
        spot = text, round(x * 5 / size), round(y * 5 / size)
        if paper.holds(*box.centre) and spot not in drawn:
            drawn.add(spot)
            glyphs.append(Glyph(text, box, size, weight, own if own == ASKEW else (own - turn) % 4, vertical, space))
    return glyphs, place, paper


def _characters(text_page: Any) -> list[tuple]:
    x, y, rect, space = ctypes.c_double(), ctypes.c_double(), pdfium.FS_RECTF(), ""
    # Left, right, bottom and top.
    ink = [ctypes.c_double() for _ in range(4)]
    found: list[tuple] = []
    styles: dict[int, _Style] = {}
    fonts: dict[int, int] = {}
    for index in range(pdfium.FPDFText_CountChars(text_page)):
        code = pdfium.FPDFText_GetUnicode(text_page, index)
        text = _plain(code)
        if text.isspace():
            if text not in "\r\n" and not pdfium.FPDFText_IsGenerated(text_page, index):
                space = "　" if text == "　" else " "
            continue
        if 0xDC00 <= code < 0xE000 and found and 0xD800 <= ord(found[-1][0][0]) < 0xDC00:
            whole = (found[-1][0] + text).encode("utf-16", "surrogatepass").decode("utf-16")
            found[-1] = (whole, *found[-1][1:])
            continue
        if not (owner := pdfium.FPDFText_GetTextObject(text_page, index)):
            continue
        if (key := ctypes.addressof(owner.contents)) not in styles:
            styles[key] = _style(text_page, index, owner, fonts)
        pdfium.FPDFText_GetCharOrigin(text_page, index, x, y)
        pdfium.FPDFText_GetLooseCharBox(text_page, index, rect)
        style = styles[key]
        if style.size < 1.5:  # a bitmap font keeps its scale to itself
            style = style._replace(size=max(1.5, round(rect.top - rect.bottom)))
        if text in _DIGITS and style.turn == UPRIGHT and pdfium.FPDFText_GetCharBox(text_page, index, *ink):
            # A font may have small raised digits of its own, which pass for plain ones.
            lift = (ink[2].value - y.value) / style.size
            if 0.2 < lift < 0.6 and ink[3].value > ink[2].value:
                style, y.value = style._replace(size=round(0.6 * style.size, 2)), ink[2].value
        text = text if style.is_mapped or not pdfium.FPDFText_HasUnicodeMapError(text_page, index) else "\ufffd"
        found.append((text, style, x.value, y.value, rect.left, rect.bottom, rect.right, rect.top, space))
        space = ""
    return found


def _style(text_page: Any, index: int, owner: Any, weights: dict[int, int]) -> _Style:
    matrix, size = pdfium.FS_MATRIX(), pdfium.FPDFText_GetFontSize(text_page, index)
    pdfium.FPDFText_GetMatrix(text_page, index, matrix)
    quarters = -math.atan2(matrix.b * size, matrix.a * size) / (math.pi / 2)
    turn = round(quarters) % 4 if abs(quarters - round(quarters)) < 0.1 else ASKEW
    font = pdfium.FPDFTextObj_GetFont(owner)
    if (key := ctypes.addressof(font.contents)) not in weights:
        buffer = ctypes.create_string_buffer(256)
        pdfium.FPDFFont_GetBaseFontName(font, buffer, len(buffer))
        name = buffer.value.decode("cp932", "replace").rpartition("+")[2]
        weights[key] = 2 * bool(_BOLD.search(name)) + bool(_GOTHIC.search(name))
    weight = weights[key] | 2 * (pdfium.FPDFTextObj_GetTextRenderMode(owner) == _FILL_AND_STROKE)
    # A slant lengthens the matrix's upright side, but leaves its area as it is.
    scale = abs(matrix.a * matrix.d - matrix.b * matrix.c) / (math.hypot(matrix.a, matrix.b) or 1)
    return _Style(
        round(abs(size) * scale, 2), weight, turn, key, not pdfium.FPDFText_HasUnicodeMapError(text_page, index)
    )


@cache
def _plain(code: int) -> str:
    """The character that was typed, where the PDF names the glyph that stands for it."""
    text = "-" if code in _HYPHENS else chr(code) if code <= 0x10FFFF else "\ufffd"
    if 0x2E80 <= code < 0x2FE0 or 0xFB00 <= code <= 0xFB06:
        return _RADICALS.get(text) or unicodedata.normalize("NFKC", text)
    if (parts := unicodedata.decomposition(text).split())[:1] == ["<vertical>"] and code >= 0xFE10:
        flat = int(parts[1], 16)
        return chr(flat + 0xFEE0 if flat < 0x80 else flat)
    return text


def _page_turn(found: list[tuple], rotation: int) -> int:
    """Latin lies on its side in vertical text, so Japanese decides where there is any."""
    turns = Counter(style.turn for text, style, *_ in found if text.isalpha() and WIDE.match(text))
    if turns.total() < 5:
        turns = Counter(style.turn for _, style, *_ in found if rotation or style.turn != SIDEWAYS)
    del turns[ASKEW]
    return max(turns, key=turns.__getitem__, default=UPRIGHT)


def _placing(crop: tuple[float, float, float, float], turn: int) -> Place:
    left, bottom, right, top = crop
    return (
        lambda x0, y0, x1, y1: Box(x0 - left, top - y1, x1 - left, top - y0),
        lambda x0, y0, x1, y1: Box(top - y1, right - x1, top - y0, right - x0),
        lambda x0, y0, x1, y1: Box(right - x1, y0 - bottom, right - x0, y1 - bottom),
        lambda x0, y0, x1, y1: Box(y0 - bottom, x0 - left, y1 - bottom, x1 - left),
    )[turn]
