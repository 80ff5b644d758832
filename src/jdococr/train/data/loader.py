"""Reading and encoding a rank's passes ahead of the model."""

import sys
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import torch
from torch.utils.data import DataLoader, Dataset

from jdococr.errors import UserError
from jdococr.models.batches import Inputs
from jdococr.models.encoder import Encoder
from jdococr.models.example import Example
from jdococr.pages.images import content_of
from jdococr.pages.page import Page
from jdococr.runtime.host import cores
from jdococr.train.data.plan import MicroBatch
from jdococr.train.distributed.preemption import ignore_notices
from jdococr.train.distributed.ranks import Ranks
from jdococr.train.dpo import Pairs
from jdococr.train.loss import Objective
from jdococr.train.settings import PreferenceSettings

T = TypeVar("T")
_MAX_WORKERS = 6


@dataclass
class PassEncoder(Dataset[tuple[MicroBatch, Inputs] | UserError]):
    pages: Sequence[Page]
    encoder: Encoder
    objective: type[Objective]
    dtype: torch.dtype
    # For preference tuning, with an item for each page.
    rejected: Sequence[str] = ()
    first_leads: Sequence[float] | None = None
    preference: PreferenceSettings = field(default_factory=PreferenceSettings)

    def examples(self, indices: list[int]) -> list[Example]:
        examples = []
        for index in indices:
            page = self.pages[index]
            prompt = self.encoder.encode(content_of(page), trim=self.encoder.trims_in_training(page)).cast(self.dtype)
            examples.append(prompt.extended(self.encoder.answer_ids([page.text])[0]))
            if self.rejected:  # a loop has no end-of-turn token, and stopping is not what is to be unlearnt
                examples.append(prompt.extended(self.encoder.answer_ids([self.rejected[index]])[0][:-1]))
        return examples

    def __getitem__(self, work: MicroBatch) -> tuple[MicroBatch, Inputs] | UserError:
        try:
            examples = self.examples(work.pages)
        except UserError as error:
            return error  # raised here, it would come out of a worker wrapped in its traceback
        inputs = self.objective.batch(self.encoder, examples)
        if self.rejected:
            leads = [self.first_leads[page] for page in work.pages] if self.first_leads else []
            lengths = [len(example.answer_ids) for example in examples]
            inputs["pairs"] = Pairs(lengths, leads, self.preference.beta, self.preference.label_weight)
        return work, inputs


def load(
    source: PassEncoder, passes: Iterator[MicroBatch], workers: int | None, ranks: Ranks
) -> Generator[tuple[MicroBatch, Inputs], None, None]:
    on_gpu = ranks.device.type == "cuda"
    if workers is None:
        # On a CPU the model wants every core.
        workers = max(1, min(_MAX_WORKERS, cores() // ranks.on_machine - 1)) if on_gpu else 0
    yield from in_workers(source, passes, workers, pin_memory=on_gpu)


def in_workers(
    source: Dataset[T | UserError], keys: Iterable[object], workers: int, pin_memory: bool = False
) -> Iterator[T]:
    """The item of each key, in order. With no workers, this process makes them."""
    loader = DataLoader(
        source,
        sampler=keys,
        batch_size=None,
        collate_fn=_as_it_is,
        num_workers=workers,
        pin_memory=pin_memory,
        worker_init_fn=ignore_notices,
        # A spawned rank would otherwise spawn its workers too, each importing torch and copying every page.
        multiprocessing_context="fork" if workers and sys.platform == "linux" else None,
    )
    for item in loader:
        if isinstance(item, UserError):
            raise item
        yield item


def _as_it_is(item: object) -> object:
    return item
