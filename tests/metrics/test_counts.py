from dataclasses import asdict

import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

from jdococr.metrics.counts import corpus_metrics, count_page
from jdococr.metrics.text import normalise, normalise_reference
from tests.metrics import oracle

TEXT = st.text(oracle.LETTERS, max_size=30)


def measure(predictions, references):
    pages = map(count_page, map(normalise, predictions), map(normalise_reference, references))
    return map(corpus_metrics, zip(*pages, strict=True))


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


@given(st.lists(st.tuples(*[st.text("あい𠮟\ud800", max_size=12)] * 2), min_size=1, max_size=3))
def test_bleu_is_sacrebleus(pages):
    predictions, references = map(list, zip(*pages, strict=True))
    raw, _ = measure(predictions, references)
    assert raw.bleu == pytest.approx(sacrebleu.corpus_bleu(predictions, [references], tokenize="char").score)
