"""The order of the pages in each epoch. It depends only on the seed."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np


@dataclass(frozen=True)
class Order:
    """Pages are numbered across all the sets. An epoch has the first set once, and a share of each other set."""

    # This has the number of pages in each set.
    counts: tuple[int, ...]
    seed: int
    shuffle: bool = True
    # This has the share of an epoch for each set after the first.
    shares: tuple[float, ...] = ()

    @property
    def draws(self) -> list[int]:
        """How many pages of an epoch come from each set."""
        whole = self.counts[0] / (1 - sum(self.shares))
        return [self.counts[0], *(max(1, round(whole * share)) for share in self.shares)]

    def __len__(self) -> int:
        return sum(self.draws)

    @lru_cache(maxsize=2)  # noqa: B019
    def of_epoch(self, epoch: int) -> np.ndarray:
        """Return an epoch's pages. A mixed set goes on from the last epoch, so no page repeats before all are used."""
        pages = [np.arange(self.counts[0])]
        for index, (count, draw) in enumerate(zip(self.counts[1:], self.draws[1:], strict=True), 1):
            first, skipped = divmod(epoch * draw, count)
            cycles = range(first, first + 1 + (skipped + draw) // count)
            stream = np.concatenate([self._permutation(count, cycle, index) for cycle in cycles])
            pages.append(sum(self.counts[:index]) + stream[skipped : skipped + draw])
        return np.concatenate(pages)[self._permutation(len(self), epoch)]

    def _permutation(self, count: int, *stream: int) -> np.ndarray:
        # NumPy promises that this generator, unlike its newer one, gives the same stream in every release.
        rng = np.random.RandomState([self.seed % 2**32, *stream])
        return rng.permutation(count) if self.shuffle else np.arange(count)
