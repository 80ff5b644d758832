"""Grouping crops that are copies of each other. An index of hashes finds candidates, and embeddings confirm them."""

from collections.abc import Mapping, Sequence

import faiss
import numpy as np

# A crop is compared with at most this many groups.
_MAX_CANDIDATES = 32


def _new_index() -> faiss.IndexBinaryHNSW:
    faiss.omp_set_num_threads(1)  # With more threads, the index would differ from run to run.
    index = faiss.IndexBinaryHNSW(64, 16)
    index.hnsw.efSearch = 64
    return index


def _as_bits(hashes: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.array(hashes, np.uint64).view(np.uint8).reshape(-1, 8)


def with_neighbours(hashes: Sequence[int], distance: int) -> list[int]:
    """Return the indices of the hashes that are near another hash. Only their crops need an embedding."""
    distinct, inverse, counts = np.unique(np.array(hashes, np.uint64), return_inverse=True, return_counts=True)
    near = counts > 1
    if len(distinct) > 1:
        index = _new_index()
        index.add(_as_bits(distinct))
        distances, others = index.search(_as_bits(distinct), 2)
        close = (distances <= distance) & (others >= 0) & (others != np.arange(len(distinct))[:, None])
        near |= close.any(1)
        near[others[close]] = True
    return np.flatnonzero(near[inverse]).tolist()


def first_in_group(
    hashes: Sequence[int], vectors: Mapping[int, np.ndarray], distance: int, similarity: float
) -> list[int]:
    """For each crop, return the index of the first crop in its group.

    A crop is compared only with the first crop of each group. So a chain of small differences cannot merge groups,
    and an ornament takes one entry in the hash index however often it is printed.
    """
    found, index, bits = list(range(len(hashes))), _new_index(), _as_bits(hashes)
    firsts: list[int] = []
    for crop in sorted(vectors):
        (distances, others), vector = index.search(bits[crop, None], _MAX_CANDIDATES), vectors[crop].astype(np.float32)
        near = [firsts[other] for other in sorted(others[(distances <= distance) & (others >= 0)])]
        found[crop] = next((first for first in near if vectors[first] @ vector >= similarity), crop)
        if found[crop] == crop:
            index.add(bits[crop, None])
            firsts.append(crop)
    return found
