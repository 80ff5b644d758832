"""The data loader, which reads and encodes a rank's micro-batches ahead of the model."""

import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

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
from jdococr.train.distributed.preemption import ignore_preemption
from jdococr.train.distributed.ranks import Ranks
from jdococr.train.loss import DpoPairs, Objective
from jdococr.train.settings import PreferenceSettings

T = TypeVar("T")
_MAX_WORKERS = 6


@dataclass
class MicroBatchEncoder:
    pages: Sequence[Page]
    encoder: Encoder
    objective: type[Objective]
    dtype: torch.dtype
    # In preference tuning, these two have an item for each page.
    rejected: Sequence[str] = ()
    reference_log_ratios: Sequence[float] | None = None
    preference: PreferenceSettings = field(default_factory=PreferenceSettings)

    def examples(self, indices: list[int]) -> list[Example]:
        examples = []
        for index in indices:
            page = self.pages[index]
            prompt = self.encoder.encode(content_of(page), trim=self.encoder.trims_in_training(page)).cast(self.dtype)
            examples.append(prompt.extended(self.encoder.answer_ids([page.text])[0]))
            if self.rejected:  # a loop has no end-of-turn token, and the model must not learn to avoid that token
                examples.append(prompt.extended(self.encoder.answer_ids([self.rejected[index]])[0][:-1]))
        return examples

    def __call__(self, batch: MicroBatch) -> tuple[MicroBatch, Inputs]:
        examples = self.examples(batch.pages)
        inputs = self.objective.batch(self.encoder, examples)
        if self.rejected:
            ratios = [self.reference_log_ratios[page] for page in batch.pages] if self.reference_log_ratios else []
            lengths = [len(example.answer_ids) for example in examples]
            inputs["pairs"] = DpoPairs(lengths, ratios, self.preference.beta, self.preference.label_weight)
        return batch, inputs


def load_micro_batches(
    encode: MicroBatchEncoder, batches: Iterable[MicroBatch], workers: int | None, ranks: Ranks
) -> Generator[tuple[MicroBatch, Inputs], None, None]:
    on_gpu = ranks.device.type == "cuda"
    if workers is None:  # on a CPU the model needs every core
        workers = max(1, min(_MAX_WORKERS, cores() // ranks.local_count - 1)) if on_gpu else 0
    yield from map_in_workers(encode, batches, workers, pin_memory=on_gpu)


def map_in_workers(function: Callable[[Any], T], keys: Iterable, workers: int, pin_memory: bool = False) -> Iterator[T]:
    """Yield `function(key)` for each key, in order. With no workers, this process computes them."""
    loader = DataLoader(
        _Results(function),
        sampler=keys,
        batch_size=None,
        collate_fn=_identity,
        num_workers=workers,
        pin_memory=pin_memory,
        worker_init_fn=ignore_preemption,
        # A spawned rank would otherwise spawn its workers too, each importing torch and copying every page.
        multiprocessing_context="fork" if workers and sys.platform == "linux" else None,
    )
    for item in loader:
        if isinstance(item, UserError):
            raise item
        yield item


@dataclass
class _Results(Dataset):
    function: Callable

    def __getitem__(self, key: object) -> Any:
        try:
            return self.function(key)
        except UserError as error:
            return error  # if it were raised here, the worker would wrap it in a traceback


def _identity(item: object) -> object:
    return item
