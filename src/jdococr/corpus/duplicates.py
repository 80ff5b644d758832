"""Finding documents that repeat another, exactly or nearly, with MinHash and locality-sensitive hashing (LSH).

We do not use datasketch, because on 1,000 documents it made this step 3.8 times and `corpus` 1.6 times as slow.
"""

import hashlib
import re
from collections import defaultdict

import numpy as np

from jdococr.metrics.text import code_points, normalise
from jdococr.runtime.files import Row

# A shingle has 5 characters. A signature has 128 hashes, which LSH splits into bands of 4.
_SHINGLE, _HASHES, _BAND = 5, 128, 4
_MARKUP = re.compile(r"\[\^\d+\]:?|</?sup>|[#|\\-]")
_SEEDS = np.random.RandomState(0).randint(1, 2**62, _HASHES, np.int64).astype(np.uint64) * np.uint64(2) + np.uint64(1)


def fingerprints(markdown: str) -> tuple[bytes, np.ndarray]:
    """Return an exact digest and a MinHash signature. The signature ignores markup, in which OCR engines differ."""
    codes = code_points(normalise(_MARKUP.sub("", markdown)).ljust(_SHINGLE)).astype(np.uint64)
    shingles = np.zeros(len(codes) - _SHINGLE + 1, np.uint64)
    for offset in range(_SHINGLE):
        shingles = (shingles + codes[offset : offset + len(shingles)]) * _SEEDS[offset]
        shingles ^= shingles >> np.uint64(29)
    signature = np.array([(shingles * seed).min() >> np.uint64(8) for seed in _SEEDS]).astype(np.uint32)
    return hashlib.sha256(normalise(markdown).encode(errors="replace")).digest(), signature


class Duplicates:
    """An index that compares each new document with the earlier ones that are not duplicates themselves."""

    def __init__(self, similarity: float) -> None:
        self._threshold = similarity
        self._exact: dict[bytes, str] = {}
        self._buckets: dict[tuple[int, bytes], list[tuple[str, np.ndarray]]] = defaultdict(list)

    def of(self, name: str, prints: tuple[bytes, np.ndarray]) -> Row:
        digest, signature = prints
        if (original := self._exact.setdefault(digest, name)) != name:
            return {"duplicate": "exact", "duplicate_of": original}
        buckets = [self._buckets[index, band.tobytes()] for index, band in enumerate(signature.reshape(-1, _BAND))]
        # Documents made from one template share buckets without being similar, so only the latest few are compared.
        candidates = dict(entry for bucket in buckets for entry in bucket[-8:])
        jaccard, original = max((((signature == s).mean(), other) for other, s in candidates.items()), default=(-1, ""))
        if jaccard >= self._threshold:
            return {"duplicate": "near", "duplicate_of": original}
        for bucket in buckets:
            bucket.append((name, signature))
        return {"duplicate": None, "duplicate_of": None}
