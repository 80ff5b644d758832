"""Character error rate and character BLEU over normalised pages."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from rapidfuzz.distance import Levenshtein
from sacrebleu.metrics import BLEU

from jdococr.score.text import normalise, normalise_reference, remove_repetition

RULE = {
    "name": "paper",
    "version": 1,
    "normalisation": "header, footer and caption tags removed from references; NFKC; whitespace removed",
    "repetition": "a closing run of 10 or more copies is cut to one",
    "cer": "mean over pages of 100 x edit distance / max(1, reference length), not capped",
    "bleu": "SacreBLEU corpus score, tokenize=char",
}


@dataclass(frozen=True)
class Metrics:
    cer: float
    cer_pooled: float
    bleu: float


def measure(predictions: Sequence[str], references: Sequence[str]) -> tuple[Metrics, Metrics]:
    """The scores of the raw predictions, and of the predictions with repetition removed."""
    truths = [normalise_reference(text) for text in references]
    raw = [normalise(text) for text in predictions]
    trimmed = [remove_repetition(text) for text in raw]
    bleu = BLEU(tokenize="char", references=[truths])

    def metrics(texts: list[str]) -> Metrics:
        distances = [Levenshtein.distance(text, truth) for text, truth in zip(texts, truths, strict=True)]
        return Metrics(
            cer=fmean(100 * distance / max(1, len(truth)) for distance, truth in zip(distances, truths, strict=True)),
            cer_pooled=100 * sum(distances) / max(1, sum(map(len, truths))),
            bleu=bleu.corpus_score(texts, None).score,
        )

    raw_metrics = metrics(raw)
    return raw_metrics, raw_metrics if trimmed == raw else metrics(trimmed)
