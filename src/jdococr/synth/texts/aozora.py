"""A reader for Aozora Bunko's markup. It drops the typists' notes and the colophon, and sets the ruby apart."""

import re
import unicodedata

# Printers use this mark for a character that they do not have.
GETA = "〓"
_LEGEND = re.compile(r"^-{10,}\n+[^\n]*テキスト中に現れる記号.*?^-{10,}$", re.MULTILINE | re.DOTALL)
_COLOPHON = re.compile(r"^(?:底本[：:]|［＃本文終わり］)", re.MULTILINE)
_NOTE = re.compile(r"(※?)［＃([^［］\n]*)］")
_RUBY = re.compile(r"｜([^｜《》\n]*)《[^《》\n]*》|(?<=[^\s｜])《[^《》\n]*》")
_KANA_RUBY = re.compile(r"[一-鿿々]《[ぁ-ゖー]+》")
_READING = re.compile(r"([一-鿿々]+)《([ぁ-ヶーゝゞ]+)》")
_JIS_CODE = re.compile(r"(?<![\d-])([12])-(\d{1,2})-(\d{1,2})(?![\d-])")
_ACCENTED = re.compile(r"〔([ -~]*[A-Za-z][`'^~:_&,][ -~]*)〕")
_ACCENTS = dict(zip("`'^~:_&,", "\u0300\u0301\u0302\u0303\u0308\u0304\u030a\u0327", strict=True))
_ACCENT = re.compile(r"[AEIOUaeiou][`'^:_]|[AONaon]~|[Aa]&|[Cc],|[Yy][':]")


def is_aozora(text: str) -> bool:
    """Detect Aozora's markup. 《》 alone is not enough, because ordinary prose puts the titles of works in it."""
    return bool("［＃" in text or _LEGEND.search(text) or _COLOPHON.search(text) or _KANA_RUBY.search(text))


def read_aozora(text: str) -> tuple[str | None, list[str]]:
    """Return the title and the paragraphs. There is a title only if the text is a whole published file."""
    title = None
    body, *colophon = _COLOPHON.split(text, maxsplit=1)
    head, *rest = _LEGEND.split(body, maxsplit=1)
    if not rest and colophon:
        head, *rest = re.split(r"\n\s*\n", body.strip(), maxsplit=1)
    if rest:
        title, body = _strip_markup(head).strip().partition("\n")[0], rest[0]
    return title, _strip_markup(body).split("\n")


def readings_of(text: str) -> dict[str, str]:
    """Return the reading that the ruby gives for each word of kanji."""
    return dict(_READING.findall(text))


def _strip_markup(text: str) -> str:
    # Ruby is removed first, because a note may stand for a real 《. Notes are replaced twice, because a note may
    # quote a missing character, whose own note is then nested in it.
    text = _RUBY.sub(lambda ruby: ruby[1] or "", text)
    for _ in range(2):
        text = _NOTE.sub(lambda note: _missing_character(note[2]) if note[1] else "", text)
    text = _ACCENTED.sub(lambda span: _ACCENT.sub(_accented, span[1]), text)
    return text.replace("／″＼", "〴〵").replace("／＼", "〳〵")


def _missing_character(note: str) -> str:
    """Return the character that a note names by its code point, or by its plane, row and cell in JIS X 0213."""
    code = note.rpartition("」")[2]
    if match := re.search(r"U\+([0-9A-Fa-f]{4,5})", code):
        return chr(int(match[1], 16))
    if (match := _JIS_CODE.search(code)) and all(1 <= int(number) <= 94 for number in match.groups()):
        plane, row, cell = map(int, match.groups())
        return (b"\x8f" * (plane - 1) + bytes([0xA0 + row, 0xA0 + cell])).decode("euc_jis_2004", "ignore") or GETA
    return GETA


def _accented(pair: re.Match[str]) -> str:
    return unicodedata.normalize("NFC", pair[0][0] + _ACCENTS[pair[0][1]])
