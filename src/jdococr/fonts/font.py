"""A font file, and whether it really draws a character. The check uses HarfBuzz, as Chromium does."""

from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import uharfbuzz as hb

from jdococr.errors import Halt

# In vertical text, a browser keeps these upright, and relies on the font for a rotated or shifted form.
_DASHES = "ー〜～"
_NEED_VERTICAL_FORM = f"{_DASHES}、。，．「」『』（）［］｛｝〔〕〈〉《》【】〖〗〘〙〚〛〝〞〟〰゠＿｜￣｟｠"
# Some fonts map the characters they lack to a copy of one of these.
_PLACEHOLDERS = "〓■□・?"


@dataclass(frozen=True)
class Font:
    name: str
    path: Path

    def draws(self, cluster: str, vertical: bool = False) -> bool:
        """Tell whether the font has a correct glyph for a character and its combining marks."""
        return _draws(self.path, cluster, vertical and cluster[0] in _NEED_VERTICAL_FORM)

    @property
    def has_vertical_metrics(self) -> bool:
        """Tell whether there is a `vmtx` table. Without one, a browser spaces vertical text by the line height."""
        return "vmtx" in _open(self.path).face.table_tags

    @property
    def character_count(self) -> int:
        return len(_open(self.path).face.unicodes)


def family_of(path: Path) -> str | None:
    """Return the font's family name, or None if the file is not a font."""
    return _open(path).face.get_name(hb.OTNameIdPredefined.FONT_FAMILY, "en")


@cache
def _open(path: Path) -> hb.Font:
    if not path.is_file():
        raise Halt(f"{path}: this font is not there; every machine of a cluster needs the fonts at the same path")
    return hb.Font(hb.Face(hb.Blob.from_file_path(path)))


@lru_cache(maxsize=2**17)
def _draws(path: Path, cluster: str, needs_vertical_form: bool) -> bool:
    font = _open(path)
    if not all(font.get_nominal_glyph(ord(character)) for character in cluster):
        return False
    glyph = font.get_nominal_glyph(ord(cluster[0]))
    if needs_vertical_form and not (glyph := _vertical_form(font, cluster)):
        return False
    extents = font.get_glyph_extents(glyph)
    if not (extents and extents.width and extents.height):
        return False
    if cluster in "…‥":  # Japanese fonts centre an ellipsis in the line, but Latin fonts put it on the baseline.
        return extents.y_bearing > 0.3 * font.face.upem
    if needs_vertical_form and cluster in _DASHES:
        return abs(extents.height) > abs(extents.width)
    lookalikes = _placeholders(path).get(extents) if cluster.isalpha() else None
    return not (lookalikes and _outline(font, glyph) in lookalikes)


def _vertical_form(font: hb.Font, cluster: str) -> int | None:
    """Return the vertical glyph, or None if the font has no separate one or it lies outside the character's square."""
    buffer = hb.Buffer()
    buffer.add_str(cluster)
    buffer.direction, buffer.script, buffer.language = "ttb", "Hani", "ja"
    hb.shape(font, buffer)
    glyph, position, em = buffer.glyph_infos[0].codepoint, buffer.glyph_positions[0], font.face.upem
    if glyph == font.get_nominal_glyph(ord(cluster[0])) or not (ink := font.get_glyph_extents(glyph)):
        return None
    x, y = position.x_offset + ink.x_bearing + ink.width / 2, position.y_offset + ink.y_bearing + ink.height / 2
    return glyph if abs(x) < em / 2 and position.y_advance < y < 0 else None


@cache
def _placeholders(path: Path) -> dict[object, list[str]]:
    """Return the outlines of the placeholder glyphs, keyed by their extents, which are cheaper to compare."""
    font = _open(path)
    outlines: dict[object, list[str]] = {}
    for glyph in {0, *(font.get_nominal_glyph(ord(character)) or 0 for character in _PLACEHOLDERS)}:
        outlines.setdefault(font.get_glyph_extents(glyph), []).append(_outline(font, glyph))
    return outlines


def _outline(font: hb.Font, glyph: int) -> str:
    from fontTools.pens.recordingPen import RecordingPen

    pen = RecordingPen()
    font.draw_glyph_with_pen(glyph, pen)
    return str(pen.value)
