from dataclasses import asdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jdococr.score.metrics import measure
from tests.score import oracle

TEXT = st.text(oracle.LETTERS, max_size=30)


@given(st.lists(st.tuples(oracle.LOOPING | TEXT, TEXT), min_size=1, max_size=4))
def test_scores_equal_brute_force(pages):
    predictions, references = zip(*pages, strict=True)
    raw, trimmed = measure(predictions, references)
    texts, truths = [oracle.cleaned(text) for text in predictions], [oracle.cleaned(text) for text in references]
    assert asdict(raw) == pytest.approx(oracle.scores(texts, truths))
    assert asdict(trimmed) == pytest.approx(oracle.scores([oracle.without_repetition(t) for t in texts], truths))


def test_cer_is_not_capped_and_a_blank_page_stays_finite():
    raw, _ = measure(["あいうえお", "あい"], ["", "あい"])
    assert (raw.cer, raw.cer_pooled) == (250, 250)
