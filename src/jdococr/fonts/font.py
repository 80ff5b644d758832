"""A font file, and whether it truly draws a character. HarfBuzz answers, as it does inside Chromium."""

from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import uharfbuzz as hb

from jdococr.errors import Halt

# In a vertical line a browser sets these upright, and relies on the font for a turned or shifted form.
_STROKES = "ー〜～"
_NEED_VERTICAL_FORM = frozenset(
    f"{_STROKES}、。，．「」『』（）［］｛｝〔〕〈〉《》【】〖〗〘〙〚〛〝〞〟〰゠＿｜￣｟｠"
)
# Some fonts map the characters they lack to a copy of one of these.
_STAND_INS = "〓■□・?"


@dataclass(frozen=True)
class Font:
    name: str
    path: Path

    def draws(self, cluster: str, vertical: bool = False) -> bool:
        """Whether a character, with any marks on it, comes out as itself."""
        return _draws(self.path, cluster, vertical and cluster[0] in _NEED_VERTICAL_FORM)

    @property
    def has_vertical_metrics(self) -> bool:
        """Without them a browser spaces a vertical line by the font's line height, and it falls apart."""
        return "vmtx" in _open(self.path).face.table_tags

    @property
    def character_count(self) -> int:
        return len(_open(self.path).face.unicodes)


def family_of(path: Path) -> str | None:
    """None if the file is not a font."""
    return _open(path).face.get_name(hb.OTNameIdPredefined.FONT_FAMILY, "en")


@cache
def _open(path: Path) -> hb.Font:
    if not path.is_file():
        raise Halt(f"{path}: this font is not there; every machine of a cluster needs the fonts at the same path")
    return hb.Font(hb.Face(hb.Blob.from_file_path(path)))


@lru_cache(maxsize=2**17)
def _draws(path: Path, cluster: str, turned: bool) -> bool:
    font = _open(path)
    if not all(font.get_nominal_glyph(ord(character)) for character in cluster):
        return False
    glyph = font.get_nominal_glyph(ord(cluster[0]))
    if turned and not (glyph := _vertical_form(font, cluster)):
        return False
    extents = font.get_glyph_extents(glyph)
    if not (extents and extents.width and extents.height):
        return False
    if cluster in "…‥":  # Japanese sets them in the middle of the line, and Latin on the baseline
        return extents.y_bearing > 0.3 * font.face.upem
    if turned and cluster in _STROKES:
        return abs(extents.height) > abs(extents.width)
    return not (
        cluster.isalpha() and extents in _stand_ins(path) and _outline(font, glyph) in _stand_ins(path)[extents]
    )


def _vertical_form(font: hb.Font, cluster: str) -> int | None:
    """None unless it is a glyph of its own, and lies within the square that the line gives it."""
    buffer = hb.Buffer()
    buffer.add_str(cluster)
    buffer.direction, buffer.script, buffer.language = "ttb", "Hani", "ja"
    hb.shape(font, buffer)
    glyph, place, em = buffer.glyph_infos[0].codepoint, buffer.glyph_positions[0], font.face.upem
    if glyph == font.get_nominal_glyph(ord(cluster[0])) or not (ink := font.get_glyph_extents(glyph)):
        return None
    x, y = place.x_offset + ink.x_bearing + ink.width / 2, place.y_offset + ink.y_bearing + ink.height / 2
    return glyph if abs(x) < em / 2 and place.y_advance < y < 0 else None


@cache
def _stand_ins(path: Path) -> dict[object, list[str]]:
    """Their outlines by their extents, which are cheaper to compare."""
    font = _open(path)
    outlines: dict[object, list[str]] = {}
    for glyph in {0, *(font.get_nominal_glyph(ord(character)) or 0 for character in _STAND_INS)}:
        outlines.setdefault(font.get_glyph_extents(glyph), []).append(_outline(font, glyph))
    return outlines


def _outline(font: hb.Font, glyph: int) -> str:
    from fontTools.pens.recordingPen import RecordingPen

    pen = RecordingPen()
    font.draw_glyph_with_pen(glyph, pen)
    return str(pen.value)
