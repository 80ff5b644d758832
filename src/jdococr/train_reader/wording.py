"""What the generated lines say: prose, drawn characters, numbers and Latin words."""

import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate

from jdococr.fonts.forms import OLD_FORMS, TO_KATAKANA, TO_OLD_FORMS
from jdococr.train_reader.alphabet import ASCII, CLASSES, HIRAGANA, KANJI, KATAKANA, LEVEL_1, MARKS, SIGNS, SQUARES

_LATIN_WORD = re.compile("[A-Za-zÀ-ö][A-Za-zÀ-ö]+")
_FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}
_LETTERS = [name for name in CLASSES if len(name) == 1 and "À" <= name <= "ω" and name.isalpha()]
_OLD_KANA = "にはなかそれしのをとてたすもるりこ" * 3 + "ゐゑゝゞがばずどだぞべ" + HIRAGANA


class Wording:
    def __init__(self, prose: Sequence[str], mixed_share: float = 1) -> None:
        """`mixed_share` of the lines have numbers, Latin words and signs mixed in."""
        self.prose, self._mixed_share = "".join(prose), mixed_share
        counts = Counter(self.prose)
        for new, old in OLD_FORMS.items():
            counts[old] += counts[new]
        # Prose alone would show most kanji too rarely, so they are also drawn at nearly even rates.
        common = set(LEVEL_1) | set(OLD_FORMS.values())
        self._kanji_weights = list(accumulate((1 + counts[kanji]) ** 0.2 + (kanji in common) for kanji in KANJI))
        self._words = sorted(set(_LATIN_WORD.findall(self.prose))) or ["Japan"]

    def line(self, length: int, old: bool, rng: random.Random) -> list[str]:
        """Return at least `length` characters. An item of several characters shares one square."""
        drawn_share, katakana = rng.choice([0.1, 0.5, 0.8, 0.9]), old and rng.random() < 0.25
        other_share = rng.choice([0.03, 0.1, 0.1, 0.1, 0.25, 0.9 if rng.random() < 0.5 - 0.35 * old else 0.1])
        other_share *= rng.random() < self._mixed_share
        items: list[str] = []
        while len(items) < length:
            if rng.random() < other_share:
                items += self._other(old, rng)
                continue
            if rng.random() < drawn_share:
                text = "".join(rng.choices(KANJI, cum_weights=self._kanji_weights, k=rng.randint(2, 6)))
                text += rng.choice(rng.choice([_OLD_KANA if old else HIRAGANA] * 3 + [KATAKANA, "、、、。"]))
            else:
                start = rng.randrange(len(self.prose))
                text = self.prose[start : start + rng.randint(3, 9)]
            if old:
                text = text.translate(TO_OLD_FORMS) if rng.random() < 0.9 else text
                text = text.translate(TO_KATAKANA) if katakana else text
            items += text
            # Numbers that share a square are a hundred classes, and prose would teach too few of them.
            items += [rng.choice(SQUARES)] * (not old and rng.random() < 0.3 * self._mixed_share)
        return items

    def _other(self, old: bool, rng: random.Random) -> Iterator[str]:
        roll = rng.random()
        if roll < 0.27:
            for word in rng.choices(self._words, k=rng.randint(1, 3)):
                word = rng.choice([word, word.lower(), word.lower(), word.upper()[:4]])
                yield from word + rng.choice(["", "", " ", " ", " ", ", ", ". ", rng.choice(ASCII)])
        elif roll < 0.45:
            number = rng.randrange(10 ** rng.randint(1, 7))
            text = rng.choice([f"{number:,}", f"{number % 9999 / 10}", f"{number % 100}", f"({number % 2100})"])
            text += rng.choice(["", "", " ", "%", "-", "年", "円", "/", ":"])
            yield from text.translate(_FULL_WIDTH) if rng.random() < 0.45 else text
        elif roll < 0.52:
            yield from "".join(rng.choices(ASCII, k=rng.randint(1, 4))).translate(_FULL_WIDTH)
        elif roll < 0.62:
            yield rng.choice(SQUARES)
        elif roll < 0.72:
            yield from rng.choices("一一一二二三三四五六七八九十十〇〇百千、・ー", k=rng.randint(2, 5))
        elif roll < 0.84:
            yield from rng.choice(
                [*MARKS, *"（）" * 5, *"「」「」，．！？", "〳〵", "〴〵", "――", "………", "。」", "）、"]
            )
        elif roll < 0.93:
            yield rng.choice(rng.choice([SIGNS, "①②③④⑤⑥⑦⑧⑨⑩", "〇" if old else _LETTERS]))
        else:
            yield from "　" * rng.randint(1, 3)
