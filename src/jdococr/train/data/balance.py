"""Splitting items into groups of nearly equal cost."""

import heapq
from collections.abc import Sequence
from itertools import combinations

import numpy as np

# In a group of up to this many items, exchanging single items is too coarse, so pairs are tried too.
_PAIR_LIMIT = 6


def balance(costs: Sequence[float], count: int) -> list[list[int]]:
    """Return `count` groups of indices into `costs`, the heaviest first. A group is empty only if items run out."""
    group_of = np.zeros(len(costs), dtype=int)
    lightest = [(0.0, group) for group in range(count)]
    for item in sorted(range(len(costs)), key=lambda item: -costs[item]):
        load, group_of[item] = lightest[0]
        heapq.heapreplace(lightest, (load + costs[item], lightest[0][1]))
    cost = np.asarray(costs, dtype=float)
    for _ in range(len(costs)):
        if not _exchange(cost, group_of, count):
            break
    order = np.argsort(-np.bincount(group_of, cost, count), kind="stable")
    return [np.flatnonzero(group_of == group).tolist() for group in order]


def _exchange(cost: np.ndarray, group_of: np.ndarray, count: int) -> bool:
    """Make the exchange that does most to lighten the heaviest group, if any does. Each side gives up to two items."""
    loads, offers = np.bincount(group_of, cost, count), []
    for group in range(count):
        items = np.flatnonzero(group_of == group).tolist()
        offers += [
            (group, some) for size in range(3 if len(items) <= _PAIR_LIMIT else 2) for some in combinations(items, size)
        ]
    givers, costs = np.array([group for group, _ in offers]), cost.tolist()
    offer_costs = np.array([sum(costs[item] for item in some) for _, some in offers])
    from_heaviest = np.flatnonzero(givers == loads.argmax())
    moved = offer_costs[from_heaviest, None] - offer_costs
    gain = np.minimum(moved, loads.max() - loads[givers] - moved)
    row, other = np.unravel_index(gain.argmax(), gain.shape)
    if gain[row, other] <= 1e-9 * loads.max():
        return False
    (heaviest, given), (partner, taken) = offers[from_heaviest[row]], offers[other]
    group_of[list(given)], group_of[list(taken)] = partner, heaviest
    return True
