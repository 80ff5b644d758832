"""How evenly the real planner loads eight GPUs, for the papers' models on pages like the papers'."""

from functools import cache
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForImageTextToText

from benchmarks.shapes import published_config, published_processor
from jdococr.models.cost import ModelCost, PageSize
from jdococr.models.family import ImageWork, family_named
from jdococr.models.machine import Machine
from jdococr.train.memory import PassMemory, Placement
from jdococr.train.plan import Plan
from jdococr.train.settings import TrainSettings

A4_AT_150_DPI = (1240, 1754)
# Qwen's tokenizer on Japanese prose.
TOKENS_PER_CHARACTER = 0.75
_PROMPT_TOKENS = 45


def log_normal_sizes(count: int, mean: int = 706) -> np.ndarray:
    """Characters a page. JSSODa has 100 to 3,000, and 706 on average; the spread is our choice."""
    spread = 0.7
    lengths = np.random.default_rng(0).lognormal(np.log(mean * 1.01) - spread**2 / 2, spread, count)
    return lengths.clip(100, 3000).round().astype(int)


def paper_plan(family: str, pages: int, machine: Machine | None = None, **changes: Any) -> Plan:
    machine, settings = machine or Machine.described("8xh100"), TrainSettings(**changes)
    cost, image = _costs(family)
    labels = (log_normal_sizes(pages) * TOKENS_PER_CHARACTER).astype(int).tolist()
    sizes = [PageSize(_PROMPT_TOKENS + image.tokens + label, label, image) for label in labels]
    placement = Placement(machine, machine.gpus, machine.gpus, settings.zero_stage, torch.bfloat16)
    return Plan(sizes, settings, 42, PassMemory(placement, cost, settings.packing))


def rank_loads(plan: Plan) -> np.ndarray:
    """FLOPs by step, rank and pass."""
    steps = [plan.share_out(step) for step in range(1, plan.steps + 1)]
    loads = np.zeros((len(steps), plan.ranks, max(len(step[0]) for step in steps)))
    for step, shares in enumerate(steps):
        for rank, own in enumerate(shares):
            for turn, work in enumerate(own):
                loads[step, rank, turn] = sum(plan.memory.cost.flops(plan.sizes[page]) for page in work.pages)
    return loads


@cache
def _costs(family: str) -> tuple[ModelCost, ImageWork]:
    config = published_config(family)
    with torch.device("meta"):
        cost = ModelCost.of(AutoModelForImageTextToText.from_config(config))
    return cost, family_named(family).image_work(config, published_processor(family, config), *A4_AT_150_DPI)
