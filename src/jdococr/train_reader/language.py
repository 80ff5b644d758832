"""Counting the tables of the reader's language model, which is interpolated Kneser-Ney."""

import random
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from jdococr.fonts.forms import ORDINARY_KANA
from jdococr.reader.language import EDGE, SPELLINGS, fold_classes
from jdococr.runtime.files import atomic_file
from jdococr.train_reader.alphabet import CLASSES, class_of
from jdococr.train_reader.wording import Wording

_DISCOUNT = 0.85
# The prose is small beside the language, so this share of each prediction always comes from the shorter history.
_MIN_REST = 0.15
_PRIOR_CHARACTERS = 1_000_000


def save_language(path: Path, prose: Sequence[str], words: Iterable[str], wording: Wording) -> None:
    """`words` adds the compounds that the prose lacks. `wording` is what the recogniser was trained on."""
    size, arrays = len(CLASSES), {"classes": np.array(CLASSES), "prior": _training_prior(wording)}
    running, listed = _labels("\n".join(prose)), _labels("\n".join(words))
    for spelling in SPELLINGS:
        fold = fold_classes(CLASSES, spelling)
        text, entries = fold[running], fold[listed]
        is_inside = (text[:-2] != EDGE) & (text[1:-1] != EDGE) & (text[2:] != EDGE)
        trigrams, counts = np.unique(((text[:-2] * size + text[1:-1]) * size + text[2:])[is_inside], return_counts=True)
        # A lower order counts in how many different contexts it was seen, and each word is one context.
        pairs = (entries[:-1] * size + entries[1:])[(entries[:-1] != EDGE) & (entries[1:] != EDGE)]
        pairs, in_words = np.unique(pairs, return_counts=True)
        bigrams, rows = np.unique(np.r_[trigrams % size**2, pairs], return_inverse=True)
        contexts = np.bincount(rows, np.r_[np.ones(len(trigrams)), np.sqrt(in_words)])
        unigrams = 2 + np.bincount(bigrams % size, contexts, size)
        arrays[f"{spelling}_unigrams"] = (unigrams / unigrams.sum()).astype(np.float32)
        for order, keys, seen in (("bigrams", bigrams, contexts), ("trigrams", trigrams, counts)):
            histories, rows = np.unique(keys // size, return_inverse=True)
            totals = np.bincount(rows, seen)
            shares = (1 - _MIN_REST) * (seen - _DISCOUNT) / totals[rows]
            name, rest = f"{spelling}_{order}", 1 - np.bincount(rows, shares)
            arrays |= {f"{name}_keys": keys, name: shares.astype(np.float16)}
            arrays |= {f"{name}_rest_keys": histories, f"{name}_rest": rest.astype(np.float16)}
    with atomic_file(path) as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


def _labels(text: str) -> np.ndarray:
    numbers = {character: class_of(character) or EDGE for character in set(text)}
    return np.array([numbers[character] for character in text], np.int64)


def _training_prior(wording: Wording) -> np.ndarray:
    """Return the logarithm of how often the recogniser has seen each class."""
    rng, counts = random.Random(0), np.full(len(CLASSES), 10.0)
    for _ in range(_PRIOR_CHARACTERS // 40):
        np.add.at(counts, [class_of(text) or 0 for text in wording.line(40, rng.random() < 0.5, rng)], 1)
    for variant, kana in ORDINARY_KANA.items():
        counts[class_of(variant)] = counts[class_of(kana)]
    return np.asarray(np.log(counts / counts.sum()), np.float32)
