"""Which character a glyph of a PDF is. A font may name it wrongly, name a variant of it, or not name it at all."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import pairwise

from jdococr.pages.transcription import radicals_to_kanji

# Japanese printers set this mark in place of a character that they lack.
GETA = "〓"
UNNAMED = "\ufffd"
_NO_CHARACTER = re.compile("[\0-\x08\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufff0-\uffff]")
_HYPHENS = (0x02, 0xAD, 0xFFFE)
_ZERO_WIDTH = (0x200B, 0x200C, 0x200D, 0x2060, 0xFEFF)
# If a font gives glyph IDs as code points, they fall in these scripts and rare kanji, which such pages do not use.
_UNLIKELY = re.compile("[\u0250-\u02af\u0530-\u1dff\u2c00-\u2e7f\u3400-\u4dff\ua000-\uabff]")
# If a font's codes are read in a Western code page, they become accented letters and these rare signs.
_ACCENTED, RARE_SIGNS = re.compile("[À-ÖØ-öø-ſ]"), re.compile("[¡¢¤¦¨ª¬¯´¸º¿ƒˆ˜‚„‰‹›ÐÞðþŒœŠšŸŽž]")
_KANA = re.compile("[ぁ-んァ-ヶ]")
_COMMON_JAPANESE = re.compile("[ -~\u2010-\u30ff\u4e00-\u9fff\uff01-\uff9f]")


def _encoding(*ranges: tuple[int, str]) -> dict[int, str]:
    return {first + index: text for first, texts in ranges for index, text in enumerate(texts) if text != " "}


_GREEK = (0x41, "ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ"), (0x61, "αβχδεφγηιϕκλμνοπθρστυϖωξψζ")
# These fonts have a fixed encoding of their own, and often do not name their signs. Each range is given by its first
# code. They are TeX's fonts for mathematics and text signs, and the fonts that office programs take bullets from.
_ENCODINGS = {
    re.compile(r"CMB?SY\d|LMMathSymbols|[tp]xsy$"): _encoding(
        (0x00, "−·×∗÷⋄±∓⊕⊖⊗⊘⊙◯∘•≍≡⊆⊇≤≥⪯⪰∼≈⊂⊃≪≫≺≻←→↑↓↔↗↘≃⇐⇒⇑⇓⇔↖↙∝′∞∈∋△▽/ ∀∃¬∅ℜℑ⊤⊥ℵ"),
        (0x5B, "∪∩⊎∧∨⊢⊣⌊⌋⌈⌉{}⟨⟩|‖↕⇕\\≀√⨿∇∫⊔⊓⊑⊒§†‡¶♣♢♡♠"),
    ),
    re.compile(r"CMMIB?\d|LMMathItalic"): _encoding((0x00, "ΓΔΘΛΞΠΣΥΦΨΩαβγδϵζηθικλμνξπρστυϕχψωεϑϖϱςφ"), (0x60, "ℓ")),
    re.compile(r"CMEX\d|LMMathExtension"): _encoding(
        (0x00, "()[]⌊⌋⌈⌉{}⟨⟩|‖/\\()()[]⌊⌋⌈⌉{}⟨⟩/\\()[]⌊⌋⌈⌉{}⟨⟩/\\/\\"), (0x50, "∑∏∫⋃⋂⊎⋀⋁∑∏∫⋃⋂⊎⋀⋁"), (0x70, "√√√√")
    ),
    re.compile(r"CM[A-Z]*TT\d"): _encoding((0x20, "␣")),
    re.compile(r"Wingdings(?![ -]?[23])", re.IGNORECASE): _encoding(
        (0x6C, "●❍■□❒❑❒⬧⧫◆❖"), (0x9E, "·•▪○"), (0xA7, "▪◻"), (0xAB, "★"), (0xB2, "✧"), (0xD8, "➢"),
        (0xDF, "←→↑↓"), (0xE7, "←➔"), (0xEF, "⇦⇨⇧⇩"), (0xFB, "✗✓☒☑"),
    ),
    re.compile(r"^Symbol", re.IGNORECASE): _encoding(
        (0x21, "!∀#∃%&∋()∗+,−./0123456789:;<=>?"), *_GREEK, (0xA2, "′≤⁄∞"),
        (0xAB, "↔←↑→↓°±″≥×∝∂•÷≠≡≈…"), (0xDB, "⇔⇐⇑⇒⇓"),
    ),
}  # fmt: skip


@cache
def to_text(code: int, font_name: str, is_named: bool) -> str:
    """Return the text that the author typed, or UNNAMED. If the font does not name the glyph, `code` is its own."""
    if not is_named or 0xF000 <= code <= 0xF0FF:
        known = (encoding.get(code % 0xF000) for pattern, encoding in _ENCODINGS.items() if pattern.search(font_name))
        return next(known, None) or UNNAMED
    text = "-" if code in _HYPHENS else "" if code in _ZERO_WIDTH else chr(code) if code <= 0x10FFFF else UNNAMED
    if 0xFB00 <= code <= 0xFB06:
        return unicodedata.normalize("NFKC", text)
    if code >= 0xFE10 and text and (parts := unicodedata.decomposition(text).split())[:1] == ["<vertical>"]:
        horizontal = int(parts[1], 16)
        return chr(horizontal + 0xFEE0 if horizontal < 0x80 else horizontal)
    return UNNAMED if _NO_CHARACTER.match(text) else radicals_to_kanji(text)


def are_codes_text(codes: Sequence[int], font_name: str) -> bool:
    """Return whether the codes of a font's unnamed glyphs are Unicode themselves, as in an OCR layer or a TeX font."""
    text = "".join(chr(code) for code in codes if code < 0xD800 or 0xE000 <= code < 0x10000)
    if "GlyphLess" in font_name:
        return True
    if len(text) < 10 or len(_COMMON_JAPANESE.findall(text)) < 0.95 * len(codes):
        return False
    # Glyph IDs would give neither the kana of Japanese nor the vowels of English.
    letters = re.findall("[a-z]", text)
    is_english = len(letters) > 0.5 * len(text) and len(set(letters)) >= 8
    return len(_KANA.findall(text)) > 0.15 * len(text) or (
        is_english and 0.25 < sum(map("aeiou".__contains__, letters)) / len(letters) < 0.55
    )


def misnamed_fonts(texts: Sequence[str], fonts: Sequence[int]) -> set[int]:
    """Return the fonts most of whose characters make no sense where they stand. Both lists are in the file's order."""
    whole = "".join(texts)
    if not (_UNLIKELY.search(whole) or RARE_SIGNS.search(whole)):
        return set()
    in_word = {index for index, pair in enumerate(pairwise(texts)) if any(t.isascii() and t.isalnum() for t in pair)}
    # Among readable Japanese, a few words in an unlikely script are a quotation.
    is_quotation = len(_UNLIKELY.findall(whole)) <= max(3, len(_KANA.findall(whole)))
    misnamed = set()
    for font in set(fonts):
        own = [(index, text) for index, text in enumerate(texts) if fonts[index] == font]
        alone = "".join(text for index, text in own if index not in in_word and index - 1 not in in_word)
        odd = len(signs := RARE_SIGNS.findall(alone)) + bool(signs) * len(_ACCENTED.findall(alone))
        if odd > max(1, len(own) / 2) or (
            not is_quotation and sum(bool(_UNLIKELY.match(text)) for _, text in own) > 0.1 * len(own)
        ):
            misnamed.add(font)
    return misnamed
