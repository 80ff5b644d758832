"""The order of the pages, epoch by epoch. It follows from the seed and nothing else."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np


@dataclass(frozen=True)
class Order:
    """Pages are numbered through all the sets. An epoch is the first set once, and of each other set its share."""

    # The pages of each set.
    counts: tuple[int, ...]
    seed: int
    shuffle: bool = True
    # Of each set but the first.
    shares: tuple[float, ...] = ()

    @property
    def draws(self) -> list[int]:
        """How many pages of an epoch come from each set."""
        whole = self.counts[0] / (1 - sum(self.shares))
        return [self.counts[0], *(max(1, round(whole * share)) for share in self.shares)]

    def __len__(self) -> int:
        return sum(self.draws)

    def of_epoch(self, epoch: int) -> np.ndarray:
        return _epoch(self, epoch)

    def permutation(self, count: int, *stream: int) -> np.ndarray:
        # NumPy promises that this generator, unlike its newer one, gives the same stream in every release.
        rng = np.random.RandomState([self.seed % 2**32, *stream])
        return rng.permutation(count) if self.shuffle else np.arange(count)


@lru_cache(maxsize=2)
def _epoch(order: Order, epoch: int) -> np.ndarray:
    """A mixed set goes on from where the last epoch left it, so that no page comes again before all have come."""
    pages = [np.arange(order.counts[0])]
    for index, (count, draw) in enumerate(zip(order.counts[1:], order.draws[1:], strict=True), 1):
        first, skipped = divmod(epoch * draw, count)
        rounds = range(first, first + 1 + (skipped + draw) // count)
        stream = np.concatenate([order.permutation(count, turn, index) for turn in rounds])
        pages.append(sum(order.counts[:index]) + stream[skipped : skipped + draw])
    return np.concatenate(pages)[order.permutation(len(order), epoch)]
