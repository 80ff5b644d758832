"""Counting characters by their script."""

import numpy as np

from jdococr.metrics.text import code_points

# Each string holds the first and the last character of a range.
_RANGES = {
    "kanji": ("々〇", "㐀鿿", "\uf900\ufaff", "\U00020000\U000323af"),
    "hiragana": ("ぁゟ",),
    "katakana": ("ァヺ", "ーヿ", "ｦﾟ"),
    "latin": ("AZ", "az", "ÀÖ", "Øö", "øɏ", "ＡＺ", "ａｚ"),
    "digits": ("09", "０９"),
}


def count_scripts(text: str) -> dict[str, int]:
    counts = np.bincount(code_points(text), minlength=1)
    found = {name: sum(int(counts[ord(r[0]) : ord(r[1]) + 1].sum()) for r in _RANGES[name]) for name in _RANGES}
    return found | {"other": len(text) - sum(found.values())}
