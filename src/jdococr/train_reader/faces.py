"""Typefaces as FreeType draws them. Chromium takes a millisecond a character, which is more than training does."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import freetype
import numpy as np

from jdococr.errors import UserError
from jdococr.finder.books.ink import Ink
from jdococr.fonts.forms import OLD_FORMS, ORDINARY_KANA
from jdococr.fonts.library import find_fonts
from jdococr.internals.freetype import bitmap_pixels
from jdococr.train_reader.settings import FaceSettings

# Glyphs are drawn at this size, in a square whose top left corner is the origin.
EM = 48
_FLAGS = freetype.FT_LOAD_RENDER | freetype.FT_LOAD_NO_HINTING | freetype.FT_LOAD_NO_BITMAP
# A full kanji's ink fills this share of the em, and Latin stands on this baseline.
_INK_SHARE, _BASELINE = 0.9, 0.84
# This face draws the old form of a kanji at the code point of the new one.
_ONLY_OLD_FORMS = "Oradano"
_NEW_FORMS = {old: new for new, old in OLD_FORMS.items()}
# Old faces keep these new forms apart from the old ones, because print used both.
_ALWAYS_DISTINCT = "国万余予台体弁欠芸糸虫缶医与岳画献辞灯証声効並秘双点"
_OLD_KANA = re.compile("Shippori|Zen Old|Zen Antique|Hina|Yuji|Tegomin|Klee|Tokumin")
log = logging.getLogger(__name__)


class Sort(NamedTuple):
    """One piece of type: its ink, where the ink starts in the em square, and its horizontal advance."""

    ink: Ink
    left: float
    top: float
    advance: float


class Face:
    def __init__(self, path: Path, index: int = 0, old: bool = False) -> None:
        self.path, self.index, self.old = path, index, old
        try:
            self._face = freetype.Face(str(path), index)
        except freetype.FT_Exception:
            raise UserError(f"{path}: this font is missing or damaged; install it, or take it out of faces") from None
        self._sorts: dict[str, Sort | None] = {}
        self._face.set_char_size(EM * 64)
        self._left, self._baseline = 0.0, _BASELINE * EM
        # Faces fill the em to different degrees, but a page shows only the ink, so each is scaled to the same ink.
        if samples := [sort for kanji in "永東新高" if (sort := self._draw(kanji))]:
            scale = _INK_SHARE * EM / np.mean([sort.ink.shape for sort in samples])
            self._face.set_char_size(round(EM * 64 * scale))
            samples = [sort for kanji in "永東新高" if (sort := self._draw(kanji))]
            self._left = EM * (1 - scale) / 2
            self._baseline += EM / 2 - float(np.mean([sort.top + len(sort.ink) / 2 for sort in samples]))

    def __reduce__(self) -> tuple[type, tuple[Path, int, bool]]:
        return Face, (self.path, self.index, self.old)

    def sort(self, character: str) -> Sort | None:
        """Return the character's sort, or None if the face lacks it or may draw it as another character."""
        if character not in self._sorts:
            self._sorts[character] = self._checked(character)
        return self._sorts[character]

    def _checked(self, character: str) -> Sort | None:
        if self.old and character in OLD_FORMS and character not in _ALWAYS_DISTINCT:
            return None
        sort = self._draw(character)
        if sort is None and character in _NEW_FORMS and _ONLY_OLD_FORMS in self.path.name:
            return None if _NEW_FORMS[character] in _ALWAYS_DISTINCT else self._draw(_NEW_FORMS[character])
        if sort and character in OLD_FORMS and (old := self._draw(OLD_FORMS[character])):
            return None if np.array_equal(old.ink, sort.ink) else sort
        # Some faces draw a solid block for what they lack.
        return None if sort and "一" < character < "\ua000" and sort.ink.mean() > 190 else sort

    def _draw(self, character: str) -> Sort | None:
        if not (glyph := self._face.get_char_index(ord(character))):
            return None
        self._face.load_glyph(glyph, _FLAGS)
        slot = self._face.glyph
        bitmap = slot.bitmap
        if not bitmap.rows or not bitmap.width:
            return None
        ink = bitmap_pixels(bitmap)
        is_full_width = slot.linearHoriAdvance > 0.85 * EM * 65536 and not character.isascii()
        left, advance = (self._left, EM) if is_full_width else (0, slot.linearHoriAdvance / 65536)
        return Sort(ink, left + slot.bitmap_left, self._baseline - slot.bitmap_top, advance)


@dataclass(frozen=True)
class Faces:
    old: list[Face]
    # Only the kana of these faces are in an old style.
    old_kana: list[Face]
    mincho: list[Face]
    gothic: list[Face]
    display: list[Face]
    latin: list[Face]
    variant_kana: list[Face]


def load_faces(settings: FaceSettings) -> Faces:
    """Load the named files, and add the fonts that `synth` would use."""
    library = find_fonts(None)

    def named(paths: list[str], old: bool = False) -> list[Face]:
        parts = (path.partition("#") for path in paths)
        return [Face(Path(file).expanduser(), int(index) if index.isdigit() else 0, old) for file, _, index in parts]

    fetched = {font.name: Face(font.path) for font in library.fallback_fonts}
    mincho = [*named(settings.mincho), *(fetched[font.name] for font in library.plain(serif=True))]
    gothic = [*named(settings.gothic), *(fetched[font.name] for font in library.plain(serif=False))]
    old = named(settings.old, old=True) or mincho
    old_kana = [face for name, face in fetched.items() if _OLD_KANA.search(name)]
    variant_kana = [face for face in named(settings.variant_kana) if face.sort(next(iter(ORDINARY_KANA)))]
    if not variant_kana:
        log.warning("No face has variant kana, so the reader may forget them. recipe=reader/shipped names some.")
    old_kana += old[:1] * 7 + old[1:2] * 4
    return Faces(old, old_kana, mincho, gothic, list(fetched.values()), named(settings.latin), variant_kana)


def bolder(sort: Sort) -> Sort:
    ink = cv2.dilate(np.pad(sort.ink, 1), np.ones((2, 2), np.uint8))
    return sort._replace(ink=ink, left=sort.left - 1.5, top=sort.top - 1.5)
