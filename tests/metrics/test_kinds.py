import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

from jdococr.metrics.kinds import diagnose
from jdococr.metrics.scripts import count_scripts
from jdococr.metrics.text import normalise
from tests.metrics import oracle
from tests.samples import read_jsonl
from tests.synth.samples import SENTENCES


def misread(text, rng, rate=0.05):
    return "".join(chr(0x4E00 + rng.randrange(20000)) if rng.random() < rate else c for c in text)


def planted(text, rng):
    """Return texts with one known error each, and its kind. A tier is a third of the page."""
    a, b, c = text[: len(text) // 3], text[len(text) // 3 : 2 * len(text) // 3], text[2 * len(text) // 3 :]
    period = rng.choice([1, 4, 15, 60])
    return {
        "a skipped tier": ("skipped", a + c),
        "swapped tiers": ("misordered", rng.choice([b + a + c, a + c + b])),
        "a loop at the end": ("looped", text + text[-period:] * (2000 // period)),
        "a loop in place of the rest": ("looped", a + a[-period:] * (3000 // period)),
        "a loop that is left again": ("looped", a + a[-period:] * (600 // period) + b + c),
        "misreadings": ("misread", misread(text, rng)),
        "added text": ("added", a + misread(b, rng, 1) + b + c),
    }


def shares(texts):
    """For each error, return the share of its edits that got the right kind, over all pages and on the worst page."""
    rng, right, total, worst = random.Random(0), Counter(), Counter(), {}
    for truth in texts:
        for error, (kind, text) in planted(truth, rng).items():
            kinds = diagnose(text, truth).kinds
            assert sum(kinds.values()) == Levenshtein.distance(text, truth)
            right[error] += kinds[kind]
            total[error] += sum(kinds.values())
            worst[error] = min(worst.get(error, 1), kinds[kind] / sum(kinds.values()) if any(kinds.values()) else 1)
    return {error: (right[error] / total[error], worst[error]) for error in total}


def test_planted_errors_land_in_their_kind():
    assert min(share for share, _ in shares([normalise("".join(SENTENCES))]).values()) >= 0.9


def test_planted_errors_land_in_their_kind_on_real_pages(real_data):
    found = shares(normalise(row["text"]) for row in read_jsonl(real_data / "pages/metadata.jsonl"))
    print(found)
    assert min(share for share, _ in found.values()) >= 0.95


def test_errors_together_are_told_apart():
    rng = random.Random(0)
    a, b, c, d = (misread("あ" * 200, rng, 1) for _ in range(4))
    kinds = diagnose(misread(b + a + d, rng) + d[-9:] * 100, a + b + c + d).kinds
    assert kinds["misread"] == pytest.approx(30, abs=12) and kinds["looped"] == pytest.approx(900, abs=20)
    assert kinds["added"] < 20


def test_text_that_truly_repeats_is_no_loop():
    truth = "目次" + "…" * 80 + "".join(SENTENCES[:1] * 12)
    assert diagnose(truth + SENTENCES[3], truth).kinds["looped"] == 0


def test_confusions_and_scripts():
    diagnosis = diagnose("人ロはA町で", "人口はA町で1")
    assert (diagnosis.confusions, diagnosis.lost) == (["口ロ"], "口1")
    expected = {"kanji": 3, "hiragana": 1, "katakana": 4, "latin": 1, "digits": 1, "other": 1}
    assert count_scripts("人々がコーヒーA1。𠮟") == expected


@given(*[oracle.LOOPING | st.text("あいう", max_size=80)] * 2)
def test_the_kinds_add_up_to_the_distance(text, truth):
    kinds = diagnose(text, truth).kinds
    assert sum(kinds.values()) == Levenshtein.distance(text, truth) and min(kinds.values()) >= 0
