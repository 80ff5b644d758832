"""Which pages make each step, and which rank computes which of them in which pass.

Only the first is part of the experiment: it follows from the seed and nothing else.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from jdococr.models.cost import PageSize
from jdococr.train.data.balance import balance
from jdococr.train.data.order import Order
from jdococr.train.memory import PassMemory
from jdococr.train.settings import TrainSettings

# The paper's micro-batch.
PLAIN_PAGES_PER_PASS = 4
# A CPU gains nothing from longer passes, and loses its cache.
_CPU_TOKENS_PER_PASS = 1024
# Beside its pages, a pass costs about as much as so many more tokens: every gradient is sent and added up.
_OVERHEAD_TOKENS_PER_PASS = 150
# The pages of one pass for each rank. Ranks exchange gradients after each, so it takes as long as its slowest.
Round = list[list[int]]


@dataclass(frozen=True)
class MicroBatch:
    """One forward and backward pass of one rank."""

    step: int
    pages: list[int]
    # What its summed loss is multiplied by: one over the step's label tokens. It is 0 for a pass that a rank with no
    # page left makes only because ZeRO needs every rank to make as many.
    weight: float
    checkpointed_share: float
    ends_step: bool


@dataclass
class TrainPlan:
    sizes: Sequence[PageSize]
    settings: TrainSettings
    order: Order
    memory: PassMemory
    # The most. None goes by memory alone.
    pages_per_pass: int | None = None
    # A step's loss is the mean over its pages, not its label tokens.
    by_page: bool = False

    def __post_init__(self) -> None:
        sizes, settings, memory = self.sizes, self.settings, self.memory
        self.ranks = memory.placement.ranks
        self.steps_per_epoch = math.ceil(len(self.order) / settings.pages_per_step)
        self.steps = settings.max_steps or settings.epochs * self.steps_per_epoch
        on_gpu = memory.placement.machine.gpus > 0
        self._tokens_per_pass = settings.tokens_per_pass or (math.inf if on_gpu else _CPU_TOKENS_PER_PASS)
        self.largest_page = max(range(len(sizes)), key=lambda page: memory.cost.activations(sizes[page], 0))
        self._fixed_share = settings.checkpointing
        if self._fixed_share is None and memory.placement.is_sharded:
            # ZeRO-3 gathers weights layer by layer, so all ranks must always run the same layers in the same order.
            self._fixed_share = memory.least_checkpointing([sizes[self.largest_page]])

    def pages_of(self, step: int) -> list[int]:
        """Steps count from 1. An epoch's last step takes what is left of it."""
        epoch, place = divmod(step - 1, self.steps_per_epoch)
        start = place * self.settings.pages_per_step
        return [int(page) for page in self.order.of_epoch(epoch)[start : start + self.settings.pages_per_step]]

    def pages_before(self, step: int) -> int:
        epochs, steps = divmod(step - 1, self.steps_per_epoch)
        return epochs * len(self.order) + steps * self.settings.pages_per_step

    def flops(self) -> float:
        """Of the whole job."""
        return fmean(map(self.memory.cost.flops, self.sizes)) * self.pages_before(self.steps + 1)

    def schedule(self, step: int) -> float:
        """The share of the learning rate, on transformers' straight line: the first step after warm-up has it all."""
        done, warmup = step - 1, self.settings.warmup_steps
        return done / warmup if done < warmup else (self.steps - done) / (self.steps - warmup)

    def passes(self, rank: int, first_step: int) -> Iterator[MicroBatch]:
        for step in range(first_step, self.steps + 1):
            yield from self.share_out(step)[rank]

    def share_out(self, step: int) -> list[list[MicroBatch]]:
        """Each rank's passes."""
        pages = self.pages_of(step)
        weight = 1 / (len(pages) if self.by_page else sum(self.sizes[page].label_tokens for page in pages))
        filler = [min(pages, key=lambda page: self.sizes[page].tokens)]
        rounds = self._rounds(pages)
        passes: list[list[MicroBatch]] = [[] for _ in range(self.ranks)]
        loads = [0.0] * self.ranks
        for groups in rounds:
            for rank, group in zip(sorted(range(self.ranks), key=loads.__getitem__), groups, strict=True):
                loads[rank] += self._flops(group)
                share = self.checkpointed_share(group or filler)
                passes[rank].append(
                    MicroBatch(step, group or filler, weight if group else 0.0, share, groups is rounds[-1])
                )
        return passes

    def peak_bytes(self, work: MicroBatch) -> float:
        """Of a process, while it computes this pass."""
        state = self.memory.placement.state_bytes(self.memory.cost.parameters)
        return state + self.memory.bytes([self.sizes[page] for page in work.pages], work.checkpointed_share)

    def checkpointed_share(self, group: list[int]) -> float:
        if self._fixed_share is not None:
            return self._fixed_share
        return self.memory.least_checkpointing([self.sizes[page] for page in group])

    def _rounds(self, pages: list[int]) -> list[Round]:
        """As few rounds as need no recomputing, or fewer where waiting for the slowest would cost more than that."""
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
        """Passes of about the same cost, the heaviest together in the first round."""
        places = balance([self._flops([page]) for page in pages], count * self.ranks)
        groups = [[pages[place] for place in group] for group in places]
        return [groups[start : start + self.ranks] for start in range(0, len(groups), self.ranks)]

    def _duration(self, rounds: list[Round]) -> float:
        """In FLOPs. Recomputing a layer repeats its forward pass, which is a third of its work."""
        costs = [[self._flops(g) * (1 + self.checkpointed_share(g) / 3) for g in groups if g] for groups in rounds]
        trained = self.memory.cost.parameters * self.memory.placement.trained_share
        return sum(max(passes, default=0) + 6 * trained * _OVERHEAD_TOKENS_PER_PASS for passes in costs)

    def _flops(self, group: list[int]) -> float:
        return sum(self.memory.cost.flops(self.sizes[page]) for page in group)

    def _lower_bound(self, pages: list[int], share: float) -> int:
        loads = (
            max(self.memory.activation_bytes(size, share) / self.memory.room_bytes, size.tokens / self._tokens_per_pass)
            for size in map(self.sizes.__getitem__, pages)
        )
        return max(1, math.ceil(sum(min(1, load) for load in loads) / self.ranks))

    def _all_fit(self, rounds: list[Round], share: float) -> bool:
        """A page alone always does: the job was refused otherwise."""
        passes = ([self.sizes[page] for page in group] for groups in rounds for group in groups if len(group) > 1)
        return all(
            len(sizes) <= (self.pages_per_pass or math.inf)
            and sum(size.tokens for size in sizes) <= self._tokens_per_pass
            and self.memory.fits(sizes, share)
            for sizes in passes
        )
