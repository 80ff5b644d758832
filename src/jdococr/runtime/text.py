"""Reading Japanese text in the encodings that editors save it in.

The same few bytes are often valid in several encodings. General detectors then guess: charset-normalizer misreads
one four-character label in three in UTF-16-LE, and some whole sentences in Shift_JIS. So we take the reading that is
ordinary Japanese, and refuse a file that has two.
"""

import codecs
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from jdococr.errors import UserError

_UTF8 = "UTF-8"
_ENCODINGS = (_UTF8, "cp932", "EUC-JIS-2004", "ISO-2022-JP-EXT", "UTF-16-LE", "UTF-16-BE")
_BOMS = {codecs.BOM_UTF8: _UTF8, codecs.BOM_UTF16_LE: "UTF-16-LE", codecs.BOM_UTF16_BE: "UTF-16-BE"}
# Text in UTF-16 or ISO-2022-JP may be valid UTF-8, but it then has control characters.
_CONTROL, _KANA = re.compile("[\0-\x08\x0b\x0e-\x1f\x7f]"), re.compile("[ぁ-ヶ、。]")
_MOJIBAKE = re.compile("[\u0180-\u07ff]")
_SAMPLE, _MAX_AMBIGUOUS_BYTES, _MAX_ODDNESS = 2000, 64, 0.5


def read_text(path: Path) -> str:
    """Return a file's text, with LF line ends and no BOM."""
    return read_texts([path])[0]


def read_texts(paths: Sequence[Path]) -> list[str]:
    """Read files that belong together. The encoding of the clear ones decides for those that are ambiguous."""
    readings = [_readings(path.read_bytes()) for path in paths]
    votes = Counter(next(iter(texts)) for texts in readings if len(texts) == 1)
    usual = next((encoding for encoding, count in votes.items() if 2 * count > votes.total()), None)
    texts = (_choose(path, candidates, usual) for path, candidates in zip(paths, readings, strict=True))
    return [text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n") for text in texts]


def _choose(path: Path, readings: dict[str, str], usual: str | None) -> str:
    if usual in readings or len(set(readings.values())) == 1:
        return readings.get(str(usual), next(iter(readings.values())))
    # Valid UTF-8 is trusted, unless it has letters that are typical of mojibake, or only another reading has kana.
    if (utf8 := readings.get(_UTF8)) and not _MOJIBAKE.search(utf8):
        has_kana = any(len(text) > 1 and _KANA.search(text) for text in readings.values())
        if max(utf8) >= "\u3000" or not has_kana:
            return utf8
    cause = f"could be {' or '.join(readings)}" if readings else "is not UTF-8, Shift_JIS, EUC-JP, JIS or UTF-16 text"
    raise UserError(f"{path}: this {cause}; save it as UTF-8 with a BOM")


def _readings(data: bytes) -> dict[str, str]:
    """Return the likely readings of `data`, by encoding. If all of them would be garbage, there is none."""
    marked = [encoding for bom, encoding in _BOMS.items() if data.startswith(bom)]
    readings = {}
    for encoding in marked or _ENCODINGS:
        with suppress(UnicodeDecodeError):
            readings[encoding] = data.decode(encoding)
        is_utf8 = _UTF8 in readings and b"\x1b$" not in data and not _CONTROL.search(readings[_UTF8][:_SAMPLE])
        if marked or (is_utf8 and len(data) > _MAX_AMBIGUOUS_BYTES):
            return readings
    oddness = {encoding: _oddness(text[:_SAMPLE]) for encoding, text in readings.items()}
    limit = min([0 if is_utf8 else _MAX_ODDNESS, *oddness.values()])
    return {name: text for name, text in readings.items() if oddness[name] <= limit or (is_utf8 and name == _UTF8)}


def _oddness(text: str) -> float:
    return sum(map(_rarity, text)) / max(1, len(text))


@cache
def _rarity(character: str) -> float:
    """Kana speak for a reading. ASCII, signs and JIS level 1 kanji are neutral, and the rest speak against it."""
    if _KANA.match(character):
        return -0.5
    if character.isascii():
        return 4 * bool(_CONTROL.match(character))
    code = character.encode("cp932", "ignore")
    if len(code) == 1:
        return 0.5  # This is a half-width katakana.
    return 0 if b"\x81" < code < b"\x98\x9f" else 0.5 if b"\x98" < code < b"\xf0" or code > b"\xfa" else 1.5
