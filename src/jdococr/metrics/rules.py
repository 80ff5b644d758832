"""The scoring rules, by name. They differ only in which characters count as the same."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

from jdococr.metrics.text import normalise
from jdococr.pages.page import clean_label
from jdococr.pages.transcription import to_default_policy, without_tags
from jdococr.runtime.files import Row

_SELECTORS = re.compile("[\ufe00-\ufe0f\U000e0100-\U000e01ef]")
# After kana, ー is the long-vowel mark. Anywhere else it is used as a dash.
_DASHES = re.compile("[‐‑‒–—―−─━]|(?<![ぁ-ゖァ-ヺー])ー+")
_TILDES = re.compile("[〜〰∼∾]")


@dataclass(frozen=True)
class Rule:
    name: str
    description: str
    normalise: Callable[[str], str]

    def reference(self, text: str) -> str:
        return self.normalise(without_tags(text))

    def record(self) -> Row:
        return {
            "name": self.name,
            "version": 1,
            "normalisation": f"header, footer and caption tags removed from references; {self.description}",
            "repetition": "a closing run of 10 or more copies is cut to one",
            "cer": "mean over pages of 100 x edit distance / max(1, reference length), not capped",
            "bleu": "SacreBLEU corpus score, tokenize=char",
        }


def _strict(text: str) -> str:
    return "".join(clean_label(text).split())


def _lenient(text: str) -> str:
    text = unicodedata.normalize("NFC", _SELECTORS.sub("", normalise(text)))
    return _TILDES.sub("~", _DASHES.sub(lambda dashes: "-" * len(dashes[0]), text))


def _policy(text: str) -> str:
    return normalise(to_default_policy(text))


RULES = {
    rule.name: rule
    for rule in (
        Rule("paper", "NFKC; whitespace removed", normalise),
        Rule("strict", "decomposed kana joined; whitespace removed", _strict),
        Rule("lenient", "NFKC; whitespace and variation selectors removed; dashes and tildes folded", _lenient),
        Rule("policy", "ruby, tags and the marks of tables removed from both; NFKC; whitespace removed", _policy),
    )
}
