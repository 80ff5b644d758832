"""The numbering of captions, and their text when no model writes it."""

import random
import re
from collections.abc import Callable, Iterator
from itertools import count

_JAPANESE_PREFIXES = ("図{} ", "図{}　", "図{}：", "図{}．", "【図{}】", "第{}図　")
_KANJI = "〇一二三四五六七八九"
_KEYWORD = re.compile(r"[一-鿿々]{2,8}(?![一-鿿々])|[ァ-ヶ][ァ-ヶー]{2,11}(?![ァ-ヶー])")
_TITLE_TEMPLATES = {
    "bars": ("{}の比較", "{}の内訳", "年度別にみた{}", "{}の件数"),
    "lines": ("{}の推移", "{}の変化", "{}の動向と見通し"),
    "pie": ("{}の構成比", "{}の割合", "{}の内訳"),
    "scatter": ("{}の分布", "{}と{}の関係"),
    "diagram": ("{}の仕組み", "{}の流れ", "{}の概念図", "{}から{}まで"),
    "map": ("{}の位置", "{}の周辺図", "{}にかかわる地域"),
    "landscape": ("{}を思わせる山並み", "{}のある風景", "{}の遠景"),
    "town": ("{}ゆかりの街並み", "{}と町の様子", "{}のころの市街"),
    "picture": ("{}", "{}の様子", "{}の一例", "{}と{}", "{}のイメージ"),
}
_SENTENCE_TEMPLATES = (
    "{}とのかかわりがよく分かる。",
    "本文で述べた{}もあわせて参照されたい。",
    "細部は省略し、{}を中心に示した。",
    "{}については、資料によって違いがある。",
    "ここから{}の特徴を読み取ることができる。",
)


def in_kanji(number: int) -> str:
    """Write a number from 1 to 99 in kanji."""
    tens, units = divmod(number, 10)
    return _KANJI[tens] * (tens > 1) + "十" * (tens > 0) + _KANJI[units] * (units > 0)


def in_kanji_digits(number: int) -> str:
    return "".join(_KANJI[int(digit)] for digit in str(number))


def full_width(number: object) -> str:
    return "".join(chr(ord("０") + int(digit)) for digit in str(number))


def keywords(text: str) -> list[str]:
    return list(dict.fromkeys(_KEYWORD.findall(text))) or ["本文", "全体"]


_PREFIXES: tuple[tuple[str, Callable[[int], str]], ...] = (
    *((prefix, numerals) for prefix in _JAPANESE_PREFIXES for numerals in (str, full_width, in_kanji)),
    *((prefix, str) for prefix in ("Figure {}: ", "Fig. {} ", "▲", "▶")),
)


def caption_numbers(rng: random.Random) -> Iterator[str]:
    """Return the prefixes that number the captions of a page, all in one style."""
    prefix, numerals = rng.choice(_PREFIXES)
    first = 1 if rng.random() < 0.7 else rng.randint(2, 21)
    return (prefix.format(numerals(number)) for number in count(first))


def caption_from(paragraph: str, kind: str, long: bool, rng: random.Random) -> str:
    """Fill templates with the paragraph's keywords. Copying its sentences would teach a model to repeat itself."""
    words = keywords(paragraph)
    rng.shuffle(words)
    templates = [template for template in _TITLE_TEMPLATES[kind] if template.count("{}") <= len(words)]
    title = rng.choice(templates).format(*words)
    if not long:
        return title
    return f"{title}。" + "".join(sentence.format(rng.choice(words)) for sentence in rng.sample(_SENTENCE_TEMPLATES, 2))
