"""The choice of a job's fonts: those that the user names, or else the fetched ones, or else the installed ones."""

import logging
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from jdococr.errors import UserError, nearest
from jdococr.fonts.font import Font, family_of
from jdococr.fonts.forms import VARIANT_KANA
from jdococr.pages.folders import Folder
from jdococr.runtime.bundled import bundled_font
from jdococr.runtime.files import cache_folder

_SUFFIXES = (".ttf", ".otf", ".ttc")
# These fonts cover Japanese too, but with Chinese or Korean glyph forms.
_NOT_JAPANESE = re.compile(r"\b(SC|TC|HK|KR|CN|TW)\b|WenQuanYi|AR PL|Droid|Nanum|Baekmuk|Unifont")
_SERIF = re.compile("Mincho|Serif|Kaisei|Yuji|Tegomin|Zen Antique", re.IGNORECASE)
_PLAIN = re.compile("Mincho|Serif|Zen Antique|Sans|(?<!Dela )(?<!Dot)Gothic|^Kosugi$|M PLUS 1p", re.IGNORECASE)
_ANTIQUE = re.compile("Shippori|Zen Old|Zen Antique|Hina|Dejima", re.IGNORECASE)
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Library:
    # Each page has one of these as its main font.
    fonts: tuple[Font, ...]
    # These are the fallbacks for characters that the main font lacks. The font with the most characters is first.
    fallback_fonts: tuple[Font, ...]
    # Old pages take their variant kana from this font, which need have nothing else.
    variant_kana: Font | None = None

    def for_direction(self, vertical: bool) -> list[Font]:
        return [font for font in self.fonts if not vertical or font.has_vertical_metrics] or list(self.fonts)

    def plain(self, serif: bool) -> list[Font]:
        """Return the Mincho or Gothic text fonts that suit both directions, or other fonts if there are none."""
        fonts = self.for_direction(vertical=True)
        plain = [font for font in fonts if _PLAIN.search(font.name)]
        return [font for font in plain if bool(_SERIF.search(font.name)) == serif] or plain or fonts

    def antique(self) -> list[Font]:
        """Return the Mincho fonts whose kana follow the metal type of the Meiji era, or else any Mincho."""
        return [font for font in self.plain(serif=True) if _ANTIQUE.search(font.name)] or self.plain(serif=True)

    def fallbacks(self, font: Font) -> list[Font]:
        """Return the font and then its fallbacks. Serif fallbacks come first for a serif font, and last otherwise."""
        serif = bool(_SERIF.search(font.name))
        return [font, *sorted(self.fallback_fonts, key=lambda spare: bool(_SERIF.search(spare.name)) != serif)]


def find_fonts(requested: str | None) -> Library:
    """Find the fonts. `requested` is a font file, a folder, "installed", or family names separated by commas."""
    bundled = Font("IPAexGothic", bundled_font())
    fetched = [Font(path.stem, path) for path in sorted(cache_folder("fonts").glob("*.ttf"))]
    if requested is None and fetched:
        fonts = fetched
    elif requested in (None, "installed"):
        fonts = _unique([bundled, *_installed()])
        if requested is None:
            log.warning("Using the %d Japanese fonts of this machine. `jdococr fonts` fetches 49.", len(fonts))
    elif (path := Path(str(requested)).expanduser().absolute()).exists():
        fonts = _from_files(path)
    else:
        known = _unique([*fetched, bundled, *_installed()])
        fonts = _unique([_named(name.strip(), known) for name in str(requested).split(",")])
    fallbacks = sorted(_unique([*fonts, bundled]), key=lambda font: -font.character_count)
    old = [Font(path.stem, path) for path in sorted(cache_folder("fonts").glob("old/*.ttf"))]
    return Library(tuple(fonts), tuple(fallbacks), next(filter(_has_variant_kana, [*old, *fallbacks]), None))


def _from_files(path: Path) -> list[Font]:
    files = [path / name for name in Folder(path).names] if path.is_dir() else [path]
    fonts = [Font(file.stem, file) for file in files if file == path or file.suffix.lower() in _SUFFIXES]
    unusable = [font for font in fonts if not _is_japanese(font)]
    if len(unusable) == len(fonts):
        raise UserError(f"{path}: there is no Japanese font here; give fonts= a .ttf, .otf or .ttc file, or a folder")
    for font in unusable:
        if not _has_variant_kana(font):
            log.warning("%s is not used, because it is damaged or has no Japanese", font.path)
    return _unique([font for font in fonts if font not in unusable])


def _installed() -> list[Font]:
    """Return the regular weight of each family. Only the first face of a collection counts, as in a browser."""
    if not shutil.which("fc-list"):
        return []
    command = ["fc-list", "--format=%{file}\n", ":lang=ja:index=0:slant=0:weight=[80 100]"]
    listed = subprocess.run(command, capture_output=True, text=True, errors="surrogateescape").stdout.splitlines()
    files = sorted({Path(line).resolve() for line in listed if line.lower().endswith(_SUFFIXES)})
    fonts = [Font(family_of(file) or file.stem, file) for file in files]
    return [font for font in fonts if _is_japanese(font) and not _NOT_JAPANESE.search(font.name)]


def _named(name: str, known: list[Font]) -> Font:
    for font in known:
        if font.name.casefold() == name.casefold():
            return font
    meant = nearest(name, [font.name for font in known])
    raise UserError(f"fonts={name} is neither a path nor a font here; did you mean {meant}, or to run `jdococr fonts`?")


def _is_japanese(font: Font) -> bool:
    return all(font.draws(character) for character in "あア日本")


def _has_variant_kana(font: Font) -> bool:
    return all(font.draws(variant) for variant in VARIANT_KANA["は"])


def _unique(fonts: list[Font]) -> list[Font]:
    first = {font.name: font for font in reversed(fonts)}
    return sorted(first.values(), key=lambda font: font.name)
