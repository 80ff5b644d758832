"""Character error rate and character BLEU over normalised pages."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from rapidfuzz.distance import Levenshtein
from sacrebleu.metrics import BLEU

from jdococr.metrics.text import code_points, remove_repetition

_ORDERS = range(1, 5)


@dataclass(frozen=True)
class Metrics:
    cer: float
    cer_pooled: float
    bleu: float


@dataclass(frozen=True)
class Counts:
    """The counts for one page, from which all scores are computed."""

    distance: int
    reference_length: int
    length: int
    # For n from 1 to 4, this counts the prediction's n-grams that are also in the reference.
    matches: Sequence[int]

    @property
    def cer(self) -> float:
        return 100 * self.distance / max(1, self.reference_length)


def count_page(text: str, truth: str) -> tuple[Counts, Counts]:
    """Return the counts for the raw prediction, and for the prediction with repetition removed."""
    raw, trimmed = _count(text, truth), remove_repetition(text)
    return raw, raw if trimmed == text else _count(trimmed, truth)


def corpus_metrics(pages: Sequence[Counts]) -> Metrics:
    length, reference_length = sum(page.length for page in pages), sum(page.reference_length for page in pages)
    correct = [sum(page.matches[n - 1] for page in pages) for n in _ORDERS]
    total = [sum(max(0, page.length - n + 1) for page in pages) for n in _ORDERS]
    return Metrics(
        cer=fmean(page.cer for page in pages),
        cer_pooled=100 * sum(page.distance for page in pages) / max(1, reference_length),
        bleu=BLEU.compute_bleu(correct, total, length, reference_length, smooth_method="exp").score,
    )


def _count(text: str, truth: str) -> Counts:
    return Counts(Levenshtein.distance(text, truth, score_hint=64), len(truth), len(text), _matches(text, truth))


def _matches(text: str, truth: str) -> list[int]:
    """Return SacreBLEU's clipped counts. This is faster because it stores each n-gram as a number, not a tuple."""
    characters = code_points(text + truth).astype(np.int64)
    grams, matches = np.zeros(len(characters), np.int64), [0] * len(_ORDERS)
    for n in _ORDERS[: min(len(text), len(truth))]:
        distinct, grams = np.unique(grams[: len(characters) - n + 1] << 21 | characters[n - 1 :], return_inverse=True)
        in_text = np.bincount(grams[: len(text) - n + 1], minlength=len(distinct))
        in_truth = np.bincount(grams[len(text) :], minlength=len(distinct))
        matches[n - 1] = int(np.minimum(in_text, in_truth).sum())
    return matches
