"""The recogniser's classes. Most are one character, and some are a few characters that share a square."""

import unicodedata

from jdococr.fonts.forms import OLD_FORMS, ORDINARY_KANA
from jdococr.fonts.jis import jis_characters

HIRAGANA, KATAKANA = jis_characters([0xA4]), jis_characters([0xA5])
LEVEL_1, LEVEL_2 = jis_characters(range(0xB0, 0xD0)), jis_characters(range(0xD0, 0xF5))
# These kanji are outside JIS X 0208, but names and old books often use them.
_MORE_KANJI = (
    "髙﨑𠮷栁𠮟噯嗤瘀癤瞤玆畵塲甞决凉媻姙擕搆攄敺爨皡瞪竸筯簔絈纍胷脉苶葢蔾虗蹰迯逈遡鄧隄飡駈騐鬂鬪黧廻囘卻愈歎潟"
)
KANJI = "".join(dict.fromkeys(LEVEL_1 + LEVEL_2 + "".join(OLD_FORMS.values()) + _MORE_KANJI))
ASCII = "".join(chr(code) for code in range(0x21, 0x7F) if chr(code) not in "`^\\|~")
# Greek and Cyrillic letters that look like Latin ones are left out.
_LETTERS = "αβγδεζηθλμξπρστφχψωΓΔΘΛΣΦΨΩéèêàâäçöôüûÉÖÜāīūēō"
MARKS = "、。・ー―…‥〜「」『』〔〕〈〉《》【】“”‘’〝〟々〆〇ゝゞヽヾ〃〳〴〵ヿゟ仝"
SIGNS = "●◎◇◆□■△▲▽▼☆★※〒→←↑↓⇒〓±×÷≠≦≧∞∴°℃¥§†√ⅠⅡⅢⅣⅤⅥⅦⅧⅨⅩ㎡㎏㎝㎜㎞" + "".join(map(chr, range(0x2460, 0x2474)))
_IN_BRACKETS = [*map(str, range(1, 31)), *"一二三四五六七八九十イロハニホヘトチリヌアウエオカキクケコ株有注abcdei"]
# In a vertical line, each of these stands upright in one square.
SQUARES = [*(f"{number:02}" for number in range(100)), *(f"({text})" for text in _IN_BRACKETS), "!!", "!?"]
# The first class is for ink that is no upright character.
NO_CHARACTER = ""
CLASSES = [NO_CHARACTER, *dict.fromkeys([*HIRAGANA, *KATAKANA, *ASCII, *_LETTERS, *MARKS, *SIGNS, *KANJI])]
CLASSES += [*ORDINARY_KANA, *SQUARES]
_NUMBERS = {name: number for number, name in enumerate(CLASSES)}
# Each of these looks like the character that it is mapped to.
_SAME_SHAPE = dict(zip("○◯—─－−‐–～〝", "〇〇――----〜〝", strict=True))


def class_of(text: str) -> int | None:
    """Return the class of a character. A full-width letter has the class of the ordinary one."""
    if (number := _NUMBERS.get(_SAME_SHAPE.get(text, text))) is not None:
        return number
    return _NUMBERS.get(unicodedata.normalize("NFKC", text))
