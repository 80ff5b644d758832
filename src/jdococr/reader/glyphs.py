"""The characters of a line become the layout code's glyphs: one size and one band for a line, on a straight page."""

import math
import re
from dataclasses import dataclass

import numpy as np

from jdococr.fonts.forms import ORDINARY_KANA
from jdococr.layout.boxes import Box
from jdococr.layout.glyphs import SIDEWAYS, UPRIGHT, Glyph
from jdococr.layout.page import CJK
from jdococr.reader.characters import Characters
from jdococr.reader.lines import FoundLine
from jdococr.reader.strips import MARGIN

# The page is scaled so that its body type has this size, like a PDF's in points.
BODY_SIZE = 10
# Lines whose size is within this factor of the body's have the body's size.
_SAME_SIZE = 1.13
# A gap is a space if it is this many ems wider than the line's usual one.
_SPACE, _WORD_SPACE = 0.6, 0.15
# A glyph ends at least this many ems from a rule that crosses its line.
_CLEAR_OF_RULE = 0.2
# These fill half of their square, and the other half may be blank.
_CLOSING, _OPENING = "、。,.」』)〕〉》】]・”’〟:;", "「『(〔〈《【[・“‘〝:;"
_WORD, _IN_NUMBER = re.compile("[0-9A-Za-z]+"), re.compile("[0-9][,.][0-9]")
_NUMERAL = re.compile("[〇一二三四五六七八九十百千]")


@dataclass(frozen=True)
class PageFrame:
    """Maps the upright page's pixels to the layout's units, in which the page is no longer skewed."""

    size: tuple[int, int]
    # This is in radians, clockwise.
    skew: float = 0
    units_per_px: float = 1

    def to_layout(self, points: np.ndarray) -> np.ndarray:
        middle = np.divide(self.size, 2)
        return np.asarray(((points - middle) @ self._rotation + middle) * self.units_per_px)

    def to_pixels(self, points: np.ndarray) -> np.ndarray:
        middle = np.divide(self.size, 2)
        return np.asarray((points / self.units_per_px - middle) @ self._rotation.T + middle)

    @property
    def _rotation(self) -> np.ndarray:
        cos, sin = math.cos(self.skew), math.sin(self.skew)
        return np.array([[cos, -sin], [sin, cos]])


@dataclass(frozen=True)
class ReadLine:
    found: FoundLine
    characters: Characters

    @property
    def points(self) -> np.ndarray:
        """Return x and y of each character's centre, in page pixels."""
        along = self.found.start + (self.characters.centres - MARGIN) * self.found.em
        points = np.stack([along, self.found.middle(along)], 1)
        return points[:, ::-1] if self.found.vertical else points


def glyphs_of(
    line: ReadLine, names: list[str], confidences: np.ndarray, frame: PageFrame, rules: np.ndarray
) -> list[Glyph]:
    """`rules` has a row for each rule's box, in the layout's units. A gap that a rule crosses stays open."""
    vertical, lengths = line.found.vertical, line.characters.lengths.clip(max=1)
    along, across = frame.to_layout(line.points).T[:: -1 if vertical else 1]
    em, middle = line.found.em * frame.units_per_px, float(np.median(across))
    size = BODY_SIZE if 1 / _SAME_SIZE < em / BODY_SIZE < _SAME_SIZE else em
    starts, ends = along - lengths * em / 2, along + lengths * em / 2
    is_narrow = [
        name.isascii() and len(name) == 1 and length < 0.8 for name, length in zip(names, lengths, strict=True)
    ]
    # One word or number is in one width, whatever the length of a narrow letter such as 1 suggests.
    for word in _WORD.finditer("".join(name if len(name) == 1 else " " for name in names)):
        is_narrow[word.start() : word.end()] = [bool(np.median(lengths[word.start() : word.end()]) < 0.8)] * len(
            word[0]
        )
    gaps = (starts[1:] - ends[:-1]) / em
    tracking = float(np.clip(np.quantile(gaps, 0.4), 0, 0.7)) if len(gaps) > 2 else 0
    texts, spaces = _texts(names, is_narrow), [""]
    spans = rules[:, [1, 0, 3, 2]] if vertical else rules
    crossings = spans[(spans[:, 1] < middle - 0.4 * em) & (spans[:, 3] > middle + 0.4 * em)][:, ::2].mean(1)
    crossings = np.r_[-np.inf, np.sort(crossings), np.inf]
    sections = np.searchsorted(crossings, along)
    is_crossed = np.diff(sections) > 0
    # Old type stands so close to a rule that its em, which is only estimated, would reach across it.
    starts = np.maximum(starts, np.minimum(crossings[sections - 1] + _CLEAR_OF_RULE * em, along - 0.1 * em))
    ends = np.minimum(ends, np.maximum(crossings[sections] - _CLEAR_OF_RULE * em, along + 0.1 * em))
    for number, gap in enumerate(gaps):
        before, after = texts[number], texts[number + 1]
        is_latin = is_narrow[number] and is_narrow[number + 1] and (before + after).isascii()
        blank = 0.5 * ((names[number] in _CLOSING) + (names[number + 1] in _OPENING))
        # A comma or a point within a number often has a blank beside it.
        word_space = _SPACE if _IN_NUMBER.fullmatch("".join(names[max(0, number - 1) : number + 2])) else _WORD_SPACE
        if not is_crossed[number] and gap < (word_space if is_latin else _SPACE + tracking + blank):
            ends[number] = starts[number + 1] = (ends[number] + starts[number + 1]) / 2
        spaces.append(" " if is_latin and gap >= word_space else "")
    glyphs = []
    for number, text in enumerate(texts):
        start, end, low, high = float(starts[number]), float(ends[number]), middle - size / 2, middle + size / 2
        box = Box(low, start, high, end) if vertical else Box(start, low, end, high)
        rotation = SIDEWAYS if vertical and is_narrow[number] and text.isascii() else UPRIGHT
        glyphs.append(Glyph(text, box, size, 0, rotation, vertical, spaces[number], float(confidences[number])))
    return glyphs


def _texts(names: list[str], is_narrow: list[bool]) -> list[str]:
    """Spell each class as the page does. One class covers the narrow and the full-width form, and both circles."""
    texts = [ORDINARY_KANA.get(name, name) for name in names]
    is_japanese = sum(bool(CJK.match(text)) for text in texts) > len(texts) / 2
    spelt: list[str] = []
    for number, text in enumerate(texts):
        neighbours = texts[max(0, number - 1) : number] + texts[number + 1 : number + 2]
        is_wide = not is_narrow[number] or (is_japanese and text in "()[]")
        is_wide |= text in ",.!?:;" and bool(number and CJK.match(spelt[-1]))
        if text == "〇" and not any(_NUMERAL.match(other) and other != text for other in neighbours):
            text = "〇" if number and spelt[-1] == "〇" else "○"
        spelt.append(chr(ord(text) + 0xFEE0) if is_wide and text.isascii() and len(text) == 1 else text)
    return spelt
