"""The scoring rule by brute force, with no library and no cleverness."""

import math
import unicodedata
from collections import Counter

from hypothesis import strategies as st

LETTERS = "あいうｱ…Ａ \n"
LOOPING = st.builds(
    lambda start, unit, copies, cut, end: start + unit * copies + unit[:cut] + end,
    st.text(LETTERS, max_size=12),
    st.text(LETTERS, min_size=1, max_size=4) | st.just("あ" * 11 + "い"),
    st.integers(0, 14),
    st.integers(0, 12),
    st.sampled_from(["", "", "\ufffd", "\ufffd\ufffd"]),
)


def cleaned(text):
    return "".join(character for character in unicodedata.normalize("NFKC", text) if not character.isspace())


def without_repetition(text):
    body = text.rstrip("\ufffd")
    for start in range(len(body)):
        run = body[start:]
        for period in range(1, len(run) // 10 + 1):
            if all(run[index] == run[index - period] for index in range(period, len(run))):
                return body[: start + period]
    return text


def distance(one, other):
    row = list(range(len(other) + 1))
    for i, a in enumerate(one, 1):
        above, row = row, [i]
        for j, b in enumerate(other, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (a != b)))
    return row[-1]


def bleu(texts, truths):
    """Use SacreBLEU's default smoothing, where each order without a match counts half as much as the one before."""
    logs, misses = [], 0
    for order in range(1, 5):
        grams = [
            [Counter(t[i : i + order] for i in range(len(t) - order + 1)) for t in side] for side in (texts, truths)
        ]
        total = sum(counts.total() for counts in grams[0])
        matched = sum((ours & theirs).total() for ours, theirs in zip(*grams, strict=True))
        if total == 0 or (order == 1 and matched == 0):
            return 0.0
        misses += matched == 0
        logs.append(math.log((matched or 0.5**misses) / total))
    brevity = min(0, 1 - sum(map(len, truths)) / sum(map(len, texts)))
    return 100 * math.exp(brevity + sum(logs) / 4)


def scores(texts, truths):
    distances = [distance(text, truth) for text, truth in zip(texts, truths, strict=True)]
    return {
        "cer": sum(100 * d / max(1, len(truth)) for d, truth in zip(distances, truths, strict=True)) / len(truths),
        "cer_pooled": 100 * sum(distances) / max(1, sum(map(len, truths))),
        "bleu": bleu(texts, truths),
    }
