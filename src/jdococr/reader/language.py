"""A character trigram model, which settles look-alikes such as 力 and カ by their neighbours.

It only chooses among the recogniser's own candidates, so it cannot add or drop a character.
"""

import unicodedata
from pathlib import Path

import numpy as np

from jdococr.fonts.forms import OLD_FORMS, ORDINARY_KANA, TO_KATAKANA

LANGUAGE = "language.npz"
# Print before 1946 often has no voicing marks and no small kana, so it has a model of its own, which ignores both.
MODERN, OLD = SPELLINGS = ("modern", "old")
# This number stands before and after each line.
EDGE = 0
_NEW_FORMS = {old: new for new, old in OLD_FORMS.items()}
_SMALL = dict(zip("ぁぃぅぇぉっゃゅょゎゐゑッャュョ", "あいうえおつやゆよわいえツヤユヨ", strict=True))
_HIRAGANA = {chr(katakana): chr(hiragana) for hiragana, katakana in TO_KATAKANA.items()}
# The model's opinion has this weight, and this share of the recogniser's own liking for common characters is removed.
_WEIGHT, _PRIOR_WEIGHT = 0.9, 0.7
# Its opinion is worth at most this many nats. Its prose has few numbers and little Latin, so there it counts less.
_MAX_OPINION, _LATIN_TRUST = 10, 0.5
# A page is old if more than this share of its kanji that have two forms are in the old one.
_OLD_SHARE = 0.3
# A form from the other era must be this much more likely, in nats, to be chosen.
_OTHER_ERA = 3.5
# These shares of modern kana are voiced and small.
_USUAL_SHARES, _MARK_WEIGHT = (0.13, 0.04), 2


def folded(name: str, spelling: str) -> str:
    """Return the character that stands for this one in the model. Forms that mean the same are counted together."""
    name = ORDINARY_KANA.get(name, _NEW_FORMS.get(name, name))
    if name.isascii() and name.isalnum():
        return "0" if name.isdigit() else name
    if len(name) > 1:
        return "①"
    if spelling == OLD and "ぁ" <= name <= "ヾ":
        return unicodedata.normalize("NFD", _SMALL.get(name, name))[0]
    return name


def fold_classes(classes: list[str], spelling: str) -> np.ndarray:
    numbers = {name: number for number, name in enumerate(classes)}
    return np.array([numbers.get(folded(name, spelling), number) for number, name in enumerate(classes)])


class LanguageModel:
    def __init__(self, path: Path) -> None:
        with np.load(path) as file:
            self._arrays = dict(file)
        self.classes: list[str] = self._arrays["classes"].tolist()
        self._folds = {spelling: fold_classes(self.classes, spelling) for spelling in SPELLINGS}
        numbers = {name: number for number, name in enumerate(self.classes)}
        self._as_hiragana = np.array([numbers.get(_HIRAGANA.get(name, name), 0) for name in self.classes])
        # The model gives a rare form the probability of the common one, so its rarity must not be removed as well.
        self._prior = np.maximum(self._arrays["prior"], self._arrays["prior"][self._folds[MODERN]])
        self._is_latin = np.array([name.isascii() for name in self.classes])
        self._is_katakana = self._as_hiragana != np.arange(len(self.classes))
        self._is_hiragana = np.array(["ぁ" <= name <= "ゖ" or name in ORDINARY_KANA for name in self.classes])
        self._is_new = np.array([name in OLD_FORMS for name in self.classes])
        self._is_old = np.array([name in _NEW_FORMS for name in self.classes])
        self._is_variant = np.array([name in ORDINARY_KANA for name in self.classes])
        kana = [ORDINARY_KANA.get(name, name) for name in self.classes]
        is_voiced = ["ぁ" <= name <= "ヾ" and not unicodedata.is_normalized("NFD", name) for name in kana]
        self._is_marked = np.array([is_voiced, [name in _SMALL and name not in "ゐゑ" for name in kana]])

    def is_old(self, labels: np.ndarray) -> bool:
        old, new = self._is_old[labels].sum(), self._is_new[labels].sum()
        return bool(old > _OLD_SHARE * (old + new + 1))

    def log_probability(self, first: np.ndarray, second: np.ndarray, third: np.ndarray, spelling: str) -> np.ndarray:
        """Return the log-probability of each third character after the other two, which are all folded classes."""
        size, third = len(self.classes), third.astype(np.int64)
        first, second = first.astype(np.int64), second.astype(np.int64)

        def look_up(table: str, keys: np.ndarray, missing: float) -> np.ndarray:
            known, values = self._arrays[f"{spelling}_{table}_keys"], self._arrays[f"{spelling}_{table}"]
            rows = np.searchsorted(known, keys).clip(max=len(known) - 1)
            return np.where(known[rows] == keys, values[rows], np.float32(missing))

        probability = self._arrays[f"{spelling}_unigrams"][third]
        for order, history in (("bigrams", second), ("trigrams", first * size + second)):
            probability = look_up(order, history * size + third, 0) + look_up(f"{order}_rest", history, 1) * probability
        return np.asarray(np.log(probability))

    def line_log_probability(self, labels: np.ndarray, spelling: str) -> float:
        text = np.r_[EDGE, EDGE, self._folds[spelling][labels]]
        return float(self.log_probability(text[:-2], text[1:-1], text[2:], spelling).sum())

    def choose(
        self, candidates: np.ndarray, scores: np.ndarray, line_ends: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the class and the probability of each character of a page.

        Each row has one character's likeliest classes, and `scores` has their log-probabilities.
        """
        rows = np.arange(len(candidates))
        best = candidates[rows, scores.argmax(1)]
        spelling = OLD if self.is_old(best) else MODERN
        fold, bias = self._folds[spelling], -_PRIOR_WEIGHT * self._prior
        bias = bias - _OTHER_ERA * (self._is_new if spelling == OLD else self._is_old | self._is_variant)
        if spelling == OLD and self._is_katakana[best].sum() > 2 * self._is_hiragana[best].sum():
            # Statutes were written in katakana, which then does the work of hiragana.
            fold, bias = fold[self._as_hiragana], bias - _OTHER_ERA * self._is_hiragana
        if spelling == OLD:
            # Some old print has voicing marks or small kana and some has none, so the page's own rate is expected.
            kana = (self._is_hiragana | self._is_katakana)[best].sum()
            for is_marked, usual in zip(self._is_marked, _USUAL_SHARES, strict=True):
                bias = bias + _MARK_WEIGHT * is_marked * min(
                    0, np.log((is_marked[best].sum() + 1) / (usual * kana + 1))
                )
        options, trust = fold[candidates], np.where(self._is_latin[best], _LATIN_TRUST, 1)[:, None]
        places = rows + 2 * (1 + np.searchsorted(line_ends, rows, "right"))
        text = np.full(len(rows) + 2 * len(line_ends) + 4, EDGE)
        text[places] = fold[best]
        totals = scores.copy()
        unsure = rows[np.sort(scores)[:, -2] > -_MAX_OPINION - 1]
        # Characters three apart share no trigram, so a third of them can be decided at a time.
        for turn in range(6):
            now = unsure[places[unsure] % 3 == turn % 3]
            a, b, d, e = (text[places[now] + offset, None] for offset in (-2, -1, 1, 2))
            c = options[now]
            context = self.log_probability(a, b, c, spelling) + self.log_probability(b, c, d, spelling) * (d != EDGE)
            context += self.log_probability(c, d, e, spelling) * (e != EDGE)
            opinion = _WEIGHT * context + bias[candidates[now]]
            opinion = (opinion - opinion.max(1, keepdims=True)).clip(-_MAX_OPINION)
            totals[now] = scores[now] + trust[now] * opinion
            text[places[now]] = c[np.arange(len(now)), totals[now].argmax(1)]
        chosen = totals.argmax(1)
        shares = np.exp(totals - totals[rows, chosen, None])
        # What the recogniser gave to classes outside the candidates stays in doubt.
        return candidates[rows, chosen], np.exp(scores).sum(1).clip(max=1) / shares.sum(1)
