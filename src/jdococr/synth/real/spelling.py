"""Numerals, old character forms, rare kanji and made-up readings."""

import random
import re
import unicodedata

from jdococr.fonts.forms import TO_KATAKANA, TO_OLD_FORMS, VARIANT_KANA
from jdococr.fonts.jis import jis_characters
from jdococr.synth.elements.captions import full_width, in_kanji

# These are the commonest differences of the historical spelling that can be told without a dictionary.
_HISTORICAL = [
    (re.compile(modern), old)
    for modern, old in (
        ("(?<=[てで])い(?=[るたてなまれ])", "ゐ"),
        ("よう(?=[なにだで])", "やう"),
        ("そう(?=[なにだでし])", "さう"),
        ("(?<=[だあか])ろう", "らう"),
        ("(?<=[でま])しょう", "せう"),
        ("(?<=[考答教与加数迎支変替伝])え", "へ"),
        ("まず", "まづ"),
        ("くらい", "くらゐ"),
    )
]
_H_ROW = re.compile("(?<=とい)[うえわ]|(?<=[言云思笑買使違会合払失願問伺])[わいうえお]")
_TO_H_ROW = str.maketrans("わいうえお", "はひふへほ")
_UNVOICED = {code: unicodedata.normalize("NFD", chr(code))[0] for code in range(ord("ガ"), ord("ポ") + 1)}
# Rare kanji are the variant forms that names use, and the second level of JIS X 0208.
_NAME_VARIANTS = "髙﨑𠮷邊邉齋齊濱澤廣國嶋嶌冨眞德瀨栁槇彌檜龜壽惠禮"
_RARE = jis_characters(range(0xD0, 0xF4))
_SURNAMES, _GIVEN = "山田川本中村井上木林原野藤橋島松", "一夫子郎美雄代男治江"
_SYLLABLES = (
    "か き く け こ さ し す せ そ た ち つ て と な の は ひ ふ ほ ま み も や よ ら り わ が ぎ ご じ ぶ"
    " かん こう せい しん しょう じょう とう たい きゅう りょう あ い う お"
)
_IROHA = "イロハニホヘトチリヌルヲワカヨタレソツネ"
KANJI_WORD = re.compile(r"(?<![一-鿿々])[一-鿿][一-鿿々]{0,3}(?![一-鿿々])")


def to_old_forms(text: str, katakana: bool) -> str:
    """Spell the text as it was before 1946. Prose in katakana, as statutes were, has no voicing marks."""
    for modern, old in _HISTORICAL:
        text = modern.sub(old, text)
    text = _H_ROW.sub(lambda kana: kana[0].translate(_TO_H_ROW), text).translate(TO_OLD_FORMS)
    return text.translate(TO_KATAKANA).translate(_UNVOICED) if katakana else text


def with_variant_kana(text: str, share: float, rng: random.Random) -> str:
    """Replace this share of the kana that have variants. A voiced variant is two code points, and is not used."""
    variants = (VARIANT_KANA.get(kana) if rng.random() < share else None for kana in text)
    return "".join(
        rng.choice(forms) if forms and len(forms[0]) == 1 else kana for kana, forms in zip(text, variants, strict=True)
    )


def rare_name(rng: random.Random) -> str:
    rare = rng.choice(_NAME_VARIANTS), rng.choice(_RARE)
    return f"{rng.choice(_SURNAMES)}{rare[0]}"[:: rng.choice([1, -1])] + f"　{rare[1]}{rng.choice(_GIVEN)}"


def fake_reading(word: str, rng: random.Random) -> str:
    """Return kana that look like a reading of the word. It stands in where the text gives none."""
    return "".join(rng.choices(_SYLLABLES.split(), k=2 * len(word)))[: rng.randint(len(word), 2 * len(word))]


def numeral(style: str, number: int) -> str:
    """Return the label of a list item, for a number from 1 to 20."""
    return {
        "article": f"第{in_kanji(number)}条",
        "part": f"第{in_kanji(number)}",
        "kanji": in_kanji(number),
        "digit": full_width(number),
        "bracketed": chr(ord("⑴") + number - 1),
        "brackets": f"（{full_width(number)}）",
        "iroha": _IROHA[number - 1],
        "circled": chr(ord("①") + number - 1),
    }.get(style, style)
