"""Documents that repeat another, exactly or nearly. MinHash and an index keep it from comparing all pairs."""

import base64
import hashlib
import re
from collections import defaultdict

import numpy as np

from jdococr.metrics.text import code_points, normalise
from jdococr.runtime.files import Row

_SHINGLE, _HASHES, _BAND = 5, 128, 4
_MARKUP = re.compile(r"\[\^\d+\]:?|</?sup>|[#|\\-]")
_SEEDS = np.random.RandomState(0).randint(1, 2**62, _HASHES, np.int64).astype(np.uint64) * np.uint64(2) + np.uint64(1)


def fingerprints(markdown: str) -> Row:
    """Of the words alone, so that two engines' readings of one document agree."""
    text = normalise(_MARKUP.sub("", markdown))
    codes = code_points(text.ljust(_SHINGLE)).astype(np.uint64)
    shingles = np.zeros(len(codes) - _SHINGLE + 1, np.uint64)
    for place in range(_SHINGLE):
        shingles = (shingles + codes[place : place + len(shingles)]) * _SEEDS[place]
        shingles ^= shingles >> np.uint64(29)
    least = np.array([(shingles * seed).min() >> np.uint64(8) for seed in _SEEDS]).astype("<u4")
    exact = hashlib.sha256(normalise(markdown).encode(errors="replace")).hexdigest()
    return {"exact": exact, "sketch": base64.b64encode(least.tobytes()).decode()}


class Duplicates:
    """Each document is held against those before it that are no duplicates themselves."""

    def __init__(self, similarity: float) -> None:
        self._similarity = similarity
        self._exact: dict[str, str] = {}
        self._bands: dict[tuple[int, bytes], list[tuple[str, np.ndarray]]] = defaultdict(list)

    def of(self, name: str, prints: Row) -> Row:
        if (first := self._exact.setdefault(prints["exact"], name)) != name:
            return {"duplicate": "exact", "duplicate_of": first}
        sketch = np.frombuffer(base64.b64decode(prints["sketch"]), "<u4")
        bands = [self._bands[index, band.tobytes()] for index, band in enumerate(sketch.reshape(-1, _BAND))]
        # Documents made from one form share some bands without being alike, and a few of them stand for the rest.
        near = {other: theirs for band in bands for other, theirs in band[-8:]}
        likeness, first = max((((sketch == theirs).mean(), other) for other, theirs in near.items()), default=(0, ""))
        if near and likeness >= self._similarity:
            return {"duplicate": "near", "duplicate_of": first}
        for band in bands:
            band.append((name, sketch))
        return {"duplicate": None, "duplicate_of": None}
