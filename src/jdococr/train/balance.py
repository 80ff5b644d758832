"""Splitting items into groups of nearly equal cost."""

import heapq
from collections.abc import Sequence

import numpy as np


def balance(costs: Sequence[float], count: int) -> list[list[int]]:
    """`count` groups of indices into `costs`, the heaviest group first. Groups are empty only if items run out."""
    group_of = np.zeros(len(costs), dtype=int)
    lightest = [(0.0, group) for group in range(count)]
    for item in sorted(range(len(costs)), key=lambda item: -costs[item]):
        load, group_of[item] = lightest[0]
        heapq.heapreplace(lightest, (load + costs[item], lightest[0][1]))
    cost = np.asarray(costs, dtype=float)
    for _ in range(len(costs)):
        if not _swap(cost, group_of, count):
            break
    order = np.argsort(-np.bincount(group_of, cost, count), kind="stable")
    return [np.flatnonzero(group_of == group).tolist() for group in order]


def _swap(cost: np.ndarray, group_of: np.ndarray, count: int) -> bool:
    """Make the exchange that does most to lighten the heaviest group, if any does."""
    loads = np.bincount(group_of, cost, count)
    own = np.flatnonzero(group_of == loads.argmax())
    shed = cost[own, None] - cost
    gain = np.minimum(shed, loads.max() - loads[group_of] - shed)
    row, other = np.unravel_index(gain.argmax(), gain.shape)
    if gain[row, other] <= 1e-9 * loads.max():
        return False
    group_of[[own[row], other]] = group_of[[other, own[row]]]
    return True
