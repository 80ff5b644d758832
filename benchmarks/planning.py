"""How evenly the real planner loads eight GPUs, for the papers' models on pages like the papers'."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import torch

from benchmarks.shapes import published_encoder
from benchmarks.workload import A4_AT_150_DPI, TOKENS_PER_CHARACTER, log_normal_sizes
from jdococr.models.cost import ModelCost, PageSize
from jdococr.models.encoder import Encoder
from jdococr.models.load import skeleton
from jdococr.models.machine import Machine
from jdococr.train.data.order import Order
from jdococr.train.data.plan import PLAIN_MAX_PAGES, TrainPlan
from jdococr.train.memory import MicroBatchMemory, Placement
from jdococr.train.settings import TrainSettings

_PROMPT_TOKENS = 45


def balance(families: list[str]) -> Iterator[dict[str, str]]:
    for family in families:
        plan = paper_plan(family, 18_000 // 32 * 32, compile=True)
        loads, batches = rank_loads(plan), list(plan.micro_batches(0, 1))
        mean = loads.sum(axis=2).mean(axis=1)
        yield {
            "Model": family,
            "Busiest rank over the mean": f"{(loads.sum(axis=2).max(axis=1) / mean).mean() - 1:.1%}",
            "If every round waits for its slowest": f"{(loads.max(axis=1).sum(axis=1) / mean).mean() - 1:.1%}",
            "Micro-batches a step": f"{len(batches) / plan.steps:.1f}",
            "Layers checkpointed": f"{np.mean([batch.checkpointed_share for batch in batches]):.0%}",
        }


def paper_plan(family: str, pages: int, machine: Machine | None = None, **changes: Any) -> TrainPlan:
    encoder = _encoder(family)
    image = encoder.family.image_work(encoder.config, encoder.processor, *A4_AT_150_DPI)
    labels = (log_normal_sizes(pages) * TOKENS_PER_CHARACTER).astype(int).tolist()
    sizes = [PageSize(_PROMPT_TOKENS + image.tokens + label, label, image) for label in labels]
    return plan_for(encoder, sizes, machine or Machine.described("8xh100"), **changes)


def plan_for(encoder: Encoder, sizes: list[PageSize], machine: Machine, **changes: Any) -> TrainPlan:
    settings = TrainSettings(**changes)
    placement = Placement(machine, machine.gpus, machine.gpus, settings.zero_stage, torch.bfloat16)
    memory = MicroBatchMemory(placement, _cost(encoder), settings.packing, bool(settings.compile))
    return TrainPlan(sizes, settings, Order((len(sizes),), 42), memory, None if settings.packing else PLAIN_MAX_PAGES)


def rank_loads(plan: TrainPlan) -> np.ndarray:
    """Return the FLOPs by step, rank and micro-batch."""
    steps = [plan.split_step(step) for step in range(1, plan.steps + 1)]
    loads = np.zeros((len(steps), plan.ranks, max(len(step[0]) for step in steps)))
    for step, shares in enumerate(steps):
        for rank, local in enumerate(shares):
            for index, batch in enumerate(local):
                loads[step, rank, index] = sum(plan.memory.cost.flops(plan.sizes[page]) for page in batch.pages)
    return loads


_encoder = cache(published_encoder)


@cache
def _cost(encoder: Encoder) -> ModelCost:
    return ModelCost.of(skeleton(encoder), encoder.family)
