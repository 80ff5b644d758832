"""Reading and encoding a rank's passes ahead of the model."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch.utils.data import DataLoader, Dataset

from jdococr.errors import UserError
from jdococr.host import cores
from jdococr.models.batches import Inputs
from jdococr.models.encoder import Encoder
from jdococr.models.example import Example
from jdococr.pages.images import read_image
from jdococr.pages.page import Page
from jdococr.train.loss import Objective
from jdococr.train.plan import Pass
from jdococr.train.ranks import Ranks

_MAX_WORKERS = 6


@dataclass
class PassEncoder(Dataset[tuple[Pass, Inputs] | UserError]):
    pages: Sequence[Page]
    encoder: Encoder
    objective: type[Objective]
    dtype: torch.dtype

    def examples(self, indices: list[int]) -> list[Example]:
        pages = [self.pages[index] for index in indices]
        return [self.encoder.encode(read_image(page), page.text).cast(self.dtype) for page in pages]

    def __getitem__(self, work: Pass) -> tuple[Pass, Inputs] | UserError:
        try:
            examples = self.examples(work.pages)
        except UserError as error:
            return error  # raised here, it would come out of a worker wrapped in its traceback
        return work, self.objective.batch(self.encoder, examples)


def load(
    source: PassEncoder, passes: Iterator[Pass], workers: int | None, ranks: Ranks
) -> Iterator[tuple[Pass, Inputs]]:
    on_gpu = ranks.device.type == "cuda"
    if workers is None:
        # On a CPU the model wants every core.
        workers = max(1, min(_MAX_WORKERS, cores() // ranks.on_machine - 1)) if on_gpu else 0
    loader = DataLoader(
        source,
        sampler=passes,
        batch_size=None,
        collate_fn=_as_it_is,
        num_workers=workers,
        pin_memory=on_gpu,
        # A spawned rank would otherwise spawn its workers too, each importing torch and copying every page.
        multiprocessing_context="fork" if workers and sys.platform == "linux" else None,
    )
    for item in loader:
        if isinstance(item, UserError):
            raise item
        yield item


def _as_it_is(item: object) -> object:
    return item
