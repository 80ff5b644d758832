"""What the name of a PDF's font says about its type."""

import ctypes
import re
from typing import Any, NamedTuple

import pypdfium2.raw as pdfium

_BOLD = re.compile(r"bold|heavy|black|demi|ultra|W[6-9]\b|(CM|SF|EC)(BX|B\d|SSBX|SX)|-(B|H|E|Bd|DB|EB|UB|Medi)$", re.I)
_MEDIUM = re.compile(r"medium|[-_ ]Med\b|W5\b|-M$", re.IGNORECASE)
_GOTHIC = re.compile(
    r"goth|sans|kaku|maru|meiryo|arial|helvetica|calibri|verdana|(?-i:Go)|ipa\w*g$|(CM|SF)SS|SanL|ゴシック|メイリオ",
    re.I,
)
_MONOSPACE = re.compile(
    r"mono(?!type)|courier|typewriter|consol|menlo|monaco|MonL|code|cursor|(CM|SF|EC)[A-Z]{0,2}TT|[tp]\d?xb?tt", re.I
)


class Font(NamedTuple):
    name: str
    # This means the same as in `Line`.
    weight: float
    monospace: bool


def read_font(handle: Any) -> Font:
    buffer = ctypes.create_string_buffer(256)
    pdfium.FPDFFont_GetBaseFontName(handle, buffer, len(buffer))
    name = buffer.value.decode("cp932", "replace").rpartition("+")[2]
    thickness = 2 if _BOLD.search(name) else 0.5 if _MEDIUM.search(name) else 0
    # Most Japanese fonts have a fixed pitch, so a font's own flag does not show that it is meant for code.
    is_monospace = bool(_MONOSPACE.search(name)) and "unicode" not in name.lower()
    return Font(name, thickness + (not is_monospace and bool(_GOTHIC.search(name))), is_monospace)
