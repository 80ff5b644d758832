"""Sets a line of type. Every line runs along x here, so a vertical line is the transpose of its picture."""

import random
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from jdococr.finder.books.ink import Ink, blank, resize, stamp
from jdococr.fonts.forms import VARIANT_KANA
from jdococr.train_reader.alphabet import class_of
from jdococr.train_reader.faces import EM, Face, Faces, Sort, bolder
from jdococr.train_reader.wording import Wording

# A line's ink has this height, with the em in its middle.
BAND = 72
_TURNED = "ー―…‥〜「」『』〔〕〈〉《》【】（）［］｛｝＝：；－＜＞→←↑↓⇒"
_STOPS, _SMALL_KANA = "、。，．", "ぁぃぅぇぉっゃゅょゎァィゥェォッャュョヮヵヶ"
# The ink of these fills at most half of the square, and the other half may be left out.
_HALF_SQUARE = _STOPS + "「」『』〔〕〈〉《》【】（）［］｛｝・“”‘’〝〟"
# In a vertical line, a turned arrow is another arrow, and a turned colon is a leader.
_NOT_VERTICAL, _NOT_HORIZONTAL = "→←↑↓：“”‘’", "〳〴〵"


class Placed(NamedTuple):
    """A character's class, and its centre and length along the line."""

    label: int
    centre: float
    length: float


@dataclass(frozen=True)
class LineStyle:
    vertical: bool
    old: bool
    kanji: Face
    kana: Face
    latin: Face
    # The tracking is the space between characters, in ems.
    tracking: float
    kana_scale: float
    # This says how far each sort differs in size, place and angle, as hand-set type does.
    unevenness: float
    variant_share: float
    # With proportional setting, each character takes only the length of its ink.
    proportional: bool


def draw_style(faces: Faces, vertical: bool, old: bool, rng: random.Random) -> LineStyle:
    if old:
        kanji = rng.choice(rng.choices([faces.old[:1], faces.old, faces.mincho, faces.gothic], [32, 52, 11, 5])[0])
        kana = rng.choice(faces.old_kana if rng.random() < 0.85 else faces.mincho)
    else:
        kanji = kana = rng.choice(rng.choices([faces.mincho, faces.gothic, faces.display], [56, 34, 10])[0])
    return LineStyle(
        vertical,
        old,
        kanji,
        kana,
        latin=rng.choice(faces.latin) if faces.latin and rng.random() < 0.55 else kanji,
        tracking=rng.choices([rng.uniform(-0.07, 0.03), rng.uniform(0, 0.28), rng.uniform(0.2, 0.7)], [68, 28, 4])[0],
        kana_scale=rng.uniform(0.82, 1.06) if old else rng.uniform(0.94, 1.04),
        unevenness=rng.uniform(0.4, 1.2) if old else rng.choice([0, 0.2, 0.6]),
        variant_share=rng.choice([0, 0.3, 0.6]) if old and faces.variant_kana else 0,
        proportional=rng.random() < 0.08,
    )


def set_line(
    faces: Faces, wording: Wording, style: LineStyle, length: int, rng: random.Random, turns: int = 0
) -> tuple[Ink, list[Placed]]:
    """Fill `length` pixels with type. With `turns`, each character is turned, and is labelled as no character."""
    ink, placed, pen = blank(length, BAND), [], -rng.uniform(0, EM)
    tight_marks = rng.choice([0, 0, 0.5, 1])
    while pen < length:
        for text in wording.line(8, style.old, rng):
            if text in " 　":
                pen += EM * (1 if text == "　" else rng.uniform(0.25, 0.45))
                continue
            if text in VARIANT_KANA and rng.random() < style.variant_share:
                text = rng.choice(VARIANT_KANA[text])
            label = class_of(text)
            if label is None or (sort := _oriented(faces, style, text, rng)) is None:
                continue
            if turns:
                if sort.advance < EM or text in _HALF_SQUARE + _TURNED + "一二三十口日田工王中〇":
                    continue
                sort, label = _centred(np.ascontiguousarray(np.rot90(sort.ink, turns))), 0
            width, is_mark = sort.ink.shape[1], text in _HALF_SQUARE
            is_narrow = sort.advance < 0.85 * EM
            if (is_mark and rng.random() < tight_marks) or (style.proportional and not is_narrow):
                advance = min(EM, max(width + 0.14 * EM, rng.uniform(0.3, 0.55) * EM if is_mark else 0.6 * EM))
                sort = sort._replace(left=(advance - width) / 2, advance=advance)
            is_kana = "ぁ" <= text <= "ヶ" or text >= "\U0001b000"
            _print(ink, sort, pen, style.kana_scale if is_kana else 1, style.unevenness * (1 + 0.7 * is_kana), rng)
            if is_mark:
                placed.append(Placed(label, pen + sort.left + width / 2, min(sort.advance, EM / 2)))
            else:
                placed.append(Placed(label, pen + sort.advance / 2, sort.advance))
            pen += sort.advance + EM * (max(0, style.tracking) * 0.2 if is_narrow else style.tracking)
            if pen >= length:
                break
    return ink, placed


def _oriented(faces: Faces, style: LineStyle, text: str, rng: random.Random) -> Sort | None:
    """Return the sort as it lies in a line that runs along x."""
    if text in (_NOT_VERTICAL if style.vertical else _NOT_HORIZONTAL):
        return None
    is_square = len(text) > 1 and text[0].isascii()
    if is_square and not style.vertical and text[0] != "(":
        return None
    sort = _square(faces, style, text, rng) if is_square else _find(faces, style, text, rng)
    if sort is None or not style.vertical:
        return sort
    (height, width), is_latin = sort.ink.shape, text < "\u2000" and not is_square and text not in "×÷±§"
    if text in _TURNED or is_latin:  # A clockwise turn and the transpose together flip the ink.
        return Sort(np.ascontiguousarray(sort.ink[::-1]), sort.left, EM - sort.top - height, sort.advance)
    left, top = sort.left + (EM - sort.advance) / 2, sort.top
    if text in _STOPS:
        left, top = EM * rng.uniform(0.68, 0.85) - width / 2, EM * rng.uniform(0.15, 0.3) - height / 2
    elif text in _SMALL_KANA:
        left, top = left + 0.11 * EM, top - 0.11 * EM
    return Sort(np.ascontiguousarray(sort.ink.T), top, left, EM)


def _find(faces: Faces, style: LineStyle, text: str, rng: random.Random) -> Sort | None:
    if "\U0001b000" <= text < "\U0001c000":
        return _variant_kana(rng.choice(faces.variant_kana), style.kana, text, rng)
    face = style.latin if text < "\u2000" else style.kana if "ぁ" <= text <= "ヿ" else style.kanji
    if sort := face.sort(text):
        return bolder(sort) if style.old and face is style.kana and rng.random() < 0.15 else sort
    spares = (rng.choice(faces.old if style.old and attempt < 3 else faces.mincho) for attempt in range(8))
    return next((sort for spare in spares if (sort := spare.sort(text))), None)


def _variant_kana(face: Face, kana: Face, text: str, rng: random.Random) -> Sort | None:
    """Return a variant kana. Few faces have them, so their weight and proportions are varied."""
    if not (sort := face.sort(text[0])):
        return None
    sort = bolder(sort) if rng.random() < 0.7 else sort
    height, width = sort.ink.shape
    sort = _centred(resize(sort.ink, width * rng.uniform(0.8, 1.05), height * rng.uniform(0.85, 1.12)))
    if len(text) == 1:
        return sort
    if not (mark := kana.sort("゛")):
        return None
    ink = blank(EM, EM)
    stamp(ink, sort.ink, sort.left - 2, sort.top + 1)
    stamp(ink, mark.ink, EM - mark.ink.shape[1] - rng.uniform(0, 4), rng.uniform(1, 8))
    return Sort(ink, 0, 0, EM)


def _square(faces: Faces, style: LineStyle, text: str, rng: random.Random) -> Sort | None:
    """Squeeze a few characters side by side into one square."""
    has_own_glyph = text[1:-1].isdigit() and int(text[1:-1]) <= 20
    if has_own_glyph and rng.random() < 0.5 and (sort := style.kanji.sort(chr(ord("⑴") - 1 + int(text[1:-1])))):
        return sort
    ink, pen = blank(4 * EM, EM), 0.0
    for character in text:
        if not (sort := _find(faces, style, character, rng)):
            return None
        stamp(ink, sort.ink, pen + sort.left, sort.top)
        pen += sort.advance
    x, y, width, height = cv2.boundingRect(ink)
    squeezed = min(width, EM * rng.uniform(0.9, 1.15))
    return _centred(resize(ink[y : y + height, x : x + width], squeezed, height * rng.uniform(0.85, 1)))


def _centred(ink: Ink) -> Sort:
    return Sort(ink, (EM - ink.shape[1]) / 2, (EM - len(ink)) / 2, EM)


def _print(ink: Ink, sort: Sort, pen: float, scale: float, unevenness: float, rng: random.Random) -> None:
    x, y = pen + sort.left, (BAND - EM) / 2 + sort.top
    if not unevenness:
        stamp(ink, sort.ink, round(x), round(y))
        return
    height, width = sort.ink.shape
    a, b, c, d, dx, dy = (unevenness * (rng.random() - rng.random()) for _ in range(6))
    a, b, c, d = scale * (1 + 0.07 * a), 0.06 * b, 0.06 * c, scale * (1 + 0.07 * d)
    shift_x, shift_y = 5 + width / 2 - (a * width + b * height) / 2, 5 + height / 2 - (c * width + d * height) / 2
    warped = cv2.warpAffine(sort.ink, np.array([[a, b, shift_x], [c, d, shift_y]]), (width + 10, height + 10))
    stamp(ink, warped, round(x - 5 + 1.5 * dx), round(y - 5 + 2 * dy))
