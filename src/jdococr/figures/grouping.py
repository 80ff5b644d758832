"""Which crops are copies of one another. An index of hashes proposes, and embeddings confirm."""

from collections.abc import Mapping, Sequence

import faiss
import numpy as np

# The groups that a crop is compared with.
_NEAREST = 32


def _index() -> faiss.IndexBinaryHNSW:
    faiss.omp_set_num_threads(1)  # with more, the index would differ from run to run
    index = faiss.IndexBinaryHNSW(64, 16)
    index.hnsw.efSearch = 64
    return index


def _as_bits(hashes: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.array(hashes, np.uint64).view(np.uint8).reshape(-1, 8)


def with_neighbours(hashes: Sequence[int], distance: int) -> list[int]:
    """The places of the hashes that are near another. Only their crops need an embedding."""
    distinct, places, counts = np.unique(np.array(hashes, np.uint64), return_inverse=True, return_counts=True)
    near = counts > 1
    if len(distinct) > 1:
        index = _index()
        index.add(_as_bits(distinct))
        distances, others = index.search(_as_bits(distinct), 2)
        close = (distances <= distance) & (others >= 0) & (others != np.arange(len(distinct))[:, None])
        near |= close.any(1)
        near[others[close]] = True
    return np.flatnonzero(near[places]).tolist()


def leaders(hashes: Sequence[int], vectors: Mapping[int, np.ndarray], distance: int, similarity: float) -> list[int]:
    """For each crop, the place of the first of its group.

    A crop is compared only with the first crops of groups. So a chain of small differences joins nothing, and an
    ornament costs the index one entry however often it is printed.
    """
    found, index, bits = list(range(len(hashes))), _index(), _as_bits(hashes)
    firsts: list[int] = []
    for place in sorted(vectors):
        (distances, others), vector = index.search(bits[place, None], _NEAREST), vectors[place].astype(np.float32)
        near = [firsts[other] for other in sorted(others[(distances <= distance) & (others >= 0)])]
        found[place] = next((leader for leader in near if vectors[leader] @ vector >= similarity), place)
        if found[place] == place:
            index.add(bits[place, None])
            firsts.append(place)
    return found
