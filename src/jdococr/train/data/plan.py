"""Which pages make each step, and how gradient accumulation splits a step into each rank's micro-batches.

Only the pages of a step are part of the experiment, and they depend only on the seed.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from jdococr.models.cost import PageSize
from jdococr.train.data.balance import balance
from jdococr.train.data.order import Order
from jdococr.train.memory import MicroBatchMemory
from jdococr.train.settings import TrainSettings

# The paper's micro-batches have this many pages.
PLAIN_MAX_PAGES = 4
# On a CPU, longer micro-batches gain nothing and overflow the cache.
_CPU_MAX_TOKENS = 1024
# Sending and adding up a micro-batch's gradients costs about as much as this many more tokens.
_OVERHEAD_TOKENS = 150
# A round has one micro-batch for each rank. Ranks exchange gradients after it, so it lasts as long as its slowest.
Round = list[list[int]]


@dataclass(frozen=True)
class MicroBatch:
    """The pages of one forward and backward pass on one rank."""

    step: int
    pages: list[int]
    # This multiplies the summed loss, and is one over the step's label tokens. It is 0 in a filler micro-batch, which a
    # rank runs only because ZeRO needs every rank to run the same number.
    weight: float = 0
    checkpointed_share: float = 0
    ends_step: bool = False


@dataclass
class TrainPlan:
    sizes: Sequence[PageSize]
    settings: TrainSettings
    order: Order
    memory: MicroBatchMemory
    # A micro-batch has at most this many pages. With None, only memory limits it.
    max_pages: int | None = None
    # If this is set, a step's loss is the mean over its pages instead of its label tokens.
    by_page: bool = False

    def __post_init__(self) -> None:
        sizes, settings, memory = self.sizes, self.settings, self.memory
        self.ranks = memory.placement.ranks
        self.steps_per_epoch = math.ceil(len(self.order) / settings.pages_per_step)
        self.steps = settings.max_steps or settings.epochs * self.steps_per_epoch
        on_gpu = memory.placement.machine.gpus > 0
        self._max_tokens = settings.tokens_per_pass or (math.inf if on_gpu else _CPU_MAX_TOKENS)
        self.largest_page = max(range(len(sizes)), key=lambda page: memory.cost.activations(sizes[page], 0))
        self._fixed_share = settings.checkpointing
        if self._fixed_share is None and memory.placement.is_sharded:
            # ZeRO-3 gathers weights layer by layer, so all ranks must always run the same layers in the same order.
            self._fixed_share = memory.min_checkpointing([sizes[self.largest_page]])

    def pages_of(self, step: int) -> list[int]:
        """Return a step's pages. Steps count from 1, and an epoch's last step takes the pages that are left."""
        epoch, index = divmod(step - 1, self.steps_per_epoch)
        start = index * self.settings.pages_per_step
        return [int(page) for page in self.order.of_epoch(epoch)[start : start + self.settings.pages_per_step]]

    def pages_before(self, step: int) -> int:
        epochs, steps = divmod(step - 1, self.steps_per_epoch)
        return epochs * len(self.order) + steps * self.settings.pages_per_step

    def flops(self) -> float:
        """Return the FLOPs of the whole job."""
        return fmean(map(self.memory.cost.flops, self.sizes)) * self.pages_before(self.steps + 1)

    def lr_scale(self, step: int) -> float:
        """Return the learning rate's factor on transformers' linear schedule. It is 1 just after the warm-up."""
        done, warmup = step - 1, self.settings.warmup_steps
        return done / warmup if done < warmup else (self.steps - done) / (self.steps - warmup)

    def micro_batches(self, rank: int, first_step: int) -> Iterator[MicroBatch]:
        for step in range(first_step, self.steps + 1):
            yield from self.split_step(step)[rank]

    def split_step(self, step: int) -> list[list[MicroBatch]]:
        """Return each rank's micro-batches for this step."""
        pages = self.pages_of(step)
        weight = 1 / (len(pages) if self.by_page else sum(self.sizes[page].label_tokens for page in pages))
        filler = [min(pages, key=lambda page: self.sizes[page].tokens)]
        rounds = self._rounds(pages)
        batches: list[list[MicroBatch]] = [[] for _ in range(self.ranks)]
        loads = [0.0] * self.ranks
        for groups in rounds:
            for rank, group in zip(sorted(range(self.ranks), key=loads.__getitem__), groups, strict=True):
                loads[rank] += self._flops(group)
                share = self.checkpointed_share(group or filler)
                batch = MicroBatch(step, group or filler, weight if group else 0.0, share, groups is rounds[-1])
                batches[rank].append(batch)
        return batches

    def peak_bytes(self, batch: MicroBatch) -> float:
        """Return the memory of a process while it computes this micro-batch."""
        state = self.memory.placement.state_bytes(self.memory.cost.parameters)
        return state + self.memory.bytes([self.sizes[page] for page in batch.pages], batch.checkpointed_share)

    def checkpointed_share(self, group: list[int]) -> float:
        if self._fixed_share is not None:
            return self._fixed_share
        return self.memory.min_checkpointing([self.sizes[page] for page in group])

    def _rounds(self, pages: list[int]) -> list[Round]:
        """Use the fewest rounds that need no activation checkpointing, or fewer if checkpointing is quicker."""
        share = self._fixed_share or 0
        count = self._lower_bound(pages, share)
        while not self._all_fit(rounds := self._divide(pages, count), share):
            count += 1
        while self.ranks > 1 and self._fixed_share is None and len(rounds) > 1:
            fewer = self._divide(pages, len(rounds) - 1)
            if not self._all_fit(fewer, 1) or self._duration(fewer) >= self._duration(rounds):
                break
            rounds = fewer
        return rounds

    def _divide(self, pages: list[int], count: int) -> list[Round]:
        """Split the pages into `count` rounds of micro-batches of about equal cost, with the heaviest in the first."""
        indices = balance([self._flops([page]) for page in pages], count * self.ranks)
        groups = [[pages[index] for index in group] for group in indices]
        return [groups[start : start + self.ranks] for start in range(0, len(groups), self.ranks)]

    def _duration(self, rounds: list[Round]) -> float:
        """Return the duration in FLOPs. Activation checkpointing repeats a layer's forward pass, which adds a third."""
        costs = [[self._flops(g) * (1 + self.checkpointed_share(g) / 3) for g in groups if g] for groups in rounds]
        trained = self.memory.cost.parameters * self.memory.placement.trained_share
        return sum(max(batches, default=0) + 6 * trained * _OVERHEAD_TOKENS for batches in costs)

    def _flops(self, group: list[int]) -> float:
        return sum(self.memory.cost.flops(self.sizes[page]) for page in group)

    def _lower_bound(self, pages: list[int], share: float) -> int:
        loads = (
            max(self.memory.activation_bytes(size, share) / self.memory.room_bytes, size.tokens / self._max_tokens)
            for size in map(self.sizes.__getitem__, pages)
        )
        return max(1, math.ceil(sum(min(1, load) for load in loads) / self.ranks))

    def _all_fit(self, rounds: list[Round], share: float) -> bool:
        """Return whether every micro-batch fits. A single page always does, or the job would have been refused."""
        batches = ([self.sizes[page] for page in group] for groups in rounds for group in groups if len(group) > 1)
        return all(
            len(sizes) <= (self.max_pages or math.inf)
            and sum(size.tokens for size in sizes) <= self._max_tokens
            and self.memory.fits(sizes, share)
            for sizes in batches
        )
