"""Which crops are copies of one another. An index of hashes proposes, and embeddings confirm."""

from collections.abc import Mapping, Sequence

import numpy as np
from usearch.index import Index

# The groups that a crop is compared with.
_NEAREST = 32


def _index() -> Index:
    return Index(ndim=64, metric="hamming", dtype="b1", expansion_add=64, expansion_search=64)


def _as_bits(hashes: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.array(hashes, np.uint64).view(np.uint8).reshape(-1, 8)


def with_neighbours(hashes: Sequence[int], distance: int) -> list[int]:
    """The places of the hashes that are near another. Only their crops need an embedding."""
    distinct, places, counts = np.unique(np.array(hashes, np.uint64), return_inverse=True, return_counts=True)
    near = counts > 1
    if len(distinct) > 1:
        index = _index()
        # With more threads the index would differ from run to run.
        index.add(np.arange(len(distinct)), _as_bits(distinct), threads=1)
        matches = index.search(_as_bits(distinct), 2)
        close = (matches.distances <= distance) & (matches.keys != np.arange(len(distinct))[:, None])
        near |= close.any(1)
        near[matches.keys[close]] = True
    return np.flatnonzero(near[places]).tolist()


def leaders(hashes: Sequence[int], vectors: Mapping[int, np.ndarray], distance: int, similarity: float) -> list[int]:
    """For each crop, the place of the first of its group.

    A crop is compared only with the first crops of groups. So a chain of small differences joins nothing, and an
    ornament costs the index one entry however often it is printed.
    """
    found, index, bits = list(range(len(hashes))), _index(), _as_bits(hashes)
    for place in sorted(vectors):
        matches, vector = index.search(bits[place], _NEAREST, threads=1), vectors[place].astype(np.float32)
        near = sorted(matches.keys[matches.distances <= distance].tolist())
        found[place] = next((leader for leader in near if vectors[leader] @ vector >= similarity), place)
        if found[place] == place:
            index.add(place, bits[place], threads=1)
    return found
