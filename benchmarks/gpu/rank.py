"""One rank of an eight-GPU job at full size: the real model, planner and ZeRO-2, with fake peers.

A step takes as long as its slowest rank, so in each round this rank takes the heaviest micro-batch. Collectives return
at once, and their time on the network is an estimate that is added afterwards.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
import torch.distributed as dist
from torch.testing._internal.distributed.fake_pg import FakeStore

from benchmarks.planning import plan_for
from benchmarks.shapes import Scale, published_encoder
from benchmarks.workload import TOKENS_PER_CHARACTER, draw_page, kana, log_normal_sizes, trimmed_for_training
from jdococr.internals.torch import use_expandable_segments
from jdococr.models.attention import avoid_cudnn
from jdococr.models.batches import Inputs, to_device
from jdococr.models.cost import PageSize
from jdococr.models.example import Example
from jdococr.models.machine import GB, Machine, release_memory
from jdococr.pages.sets import PageSetSettings, open_page_set
from jdococr.train.data.plan import MicroBatch
from jdococr.train.distributed.ranks import Ranks
from jdococr.train.loss import Objective, PackedLoss, PlainLoss
from jdococr.train.speedups.compiling import speed_up

RANKS, _RANK = 8, 4
# The labels of `STEPS` steps have the paper's mean and spread, and `_EPOCHS` of them make a job of its length.
STEPS, _EPOCHS = 8, 70
_WARM_UP_STEPS = 2
# NCCL reduces and gathers this many bytes a second over an H100 node's NVLink. A collective slows the arithmetic that
# it overlaps with by this share of its own time. These are typical figures, and were not measured here.
_REDUCE_RATE, _GATHER_RATE, _OVERLAP_COST = 400e9, 350e9, 0.3
SETTINGS: dict[str, dict[str, Any]] = {
    "paper": {"packing": False, "checkpointing": 1.0, "compile": False},
    "uncompiled": {"compile": False},
    "bf16": {"compile": True},
    "fp8": {"compile": True, "precision": "fp8"},
}


class Workload:
    """Labels of the paper's lengths, on A4 or on the pictures of a page set, and the plan for them."""

    def __init__(
        self, family: str, setting: str, machine: Machine, trimmed: Path | None = None, depth: int = 1
    ) -> None:
        self.setting = setting
        self.encoder = published_encoder(family, Scale(depth=depth), kana(32), trim=bool(trimmed))
        encoder, views = self.encoder, [draw_page(0)]
        if trimmed:
            pages = open_page_set(PageSetSettings(path=str(trimmed)), "train").pages
            views = trimmed_for_training(encoder, pages)
        self._prompts = [encoder.encode(view, trim=False).cast(torch.bfloat16) for view in views]
        works = [encoder.family.image_work(encoder.config, encoder.processor, *view.size) for view in views]
        labels = (log_normal_sizes(32 * STEPS) * TOKENS_PER_CHARACTER).astype(int).tolist()
        sizes = [
            PageSize(len(self._prompts[page % len(views)]) + label, label, works[page % len(views)])
            for page, label in enumerate(labels)
        ]
        self.plan = plan_for(encoder, sizes, replace(machine, gpus=RANKS), epochs=_EPOCHS, **SETTINGS[setting])
        self.objective: type[Objective] = PackedLoss if self.plan.memory.packing else PlainLoss

    def examples(self, pages: list[int]) -> list[Example]:
        labels = [self.encoder.answer_ids([kana(self.plan.sizes[page].label_tokens - 1, page)])[0] for page in pages]
        return [self._prompts[page % len(self._prompts)].extended(ids) for page, ids in zip(pages, labels, strict=True)]

    def slowest_batches(self, step: int) -> list[tuple[MicroBatch, Inputs]]:
        def cost(batch: MicroBatch) -> float:
            flops = [self.plan.memory.cost.flops(self.plan.sizes[page]) for page in batch.pages]
            padded = sum(flops) if self.plan.memory.packing else max(flops) * len(flops)
            return padded * (1 + batch.checkpointed_share / 3)

        heaviest = [max(works, key=cost) for works in zip(*self.plan.split_step(step), strict=True)]
        return [(batch, self.objective.batch(self.encoder, self.examples(batch.pages))) for batch in heaviest]

    def figures(self, step_s: float) -> dict[str, str]:
        pages_per_s = self.plan.settings.pages_per_step / step_s
        peak = RANKS * self.plan.memory.placement.machine.peak_flops(torch.bfloat16)
        useful = fmean(map(self.plan.memory.cost.flops, self.plan.sizes))
        return {"Pages/s": f"{pages_per_s:.1f}", "MFU": f"{pages_per_s * useful / peak:.1%}"}

    def new_objective(self, device: torch.device) -> Objective:
        attention = {"attn_implementation": "eager"} if self.setting == "paper" else {}
        avoid_cudnn()
        with device:
            model = self.encoder.family.auto_class.from_config(self.encoder.config, dtype=torch.bfloat16, **attention)
        self.encoder.family.randomise(model)
        return self.objective(model, self.encoder)


@dataclass
class Rank:
    workload: Workload
    engine: Any
    device: torch.device

    def step(self, micro_batches: list[tuple[MicroBatch, Inputs]]) -> None:
        for batch, inputs in micro_batches:
            self.engine.objective.set_activation_checkpointing(batch.checkpointed_share)
            self.engine.accumulate(to_device(inputs, self.device), batch.weight, batch.ends_step)
        self.engine.update(1.0)

    def wire_s(self, micro_batches: float) -> float:
        """Return the seconds that collectives add to a step. The last bucket and the first weights do not overlap."""
        memory, zero = self.workload.plan.memory, self.engine.optimizer
        gradients, weights = memory.placement.bytes_sent(memory.cost.parameters, micro_batches)
        last = micro_batches * zero.reduce_bucket_size * memory.placement.dtype.itemsize
        first = sum(part.nbytes for layer, part, _ in zero.broadcasts if layer < 0)
        reducing_s = (last + _OVERLAP_COST * (gradients - last)) / _REDUCE_RATE
        return reducing_s + (first + _OVERLAP_COST * (weights - first)) / _GATHER_RATE


class _FakeRanks(Ranks):
    def gather(self, value: Any) -> list[Any]:
        return [value] * self.count


@contextmanager
def fake_peers() -> Iterator[None]:
    os.environ.update(RANK=str(_RANK), WORLD_SIZE=str(RANKS), LOCAL_RANK="0")
    dist.init_process_group("fake", rank=_RANK, world_size=RANKS, store=FakeStore())
    try:
        yield
    finally:
        dist.destroy_process_group()


def as_rank(workload: Workload, objective: Objective, device: torch.device) -> Rank:
    from jdococr.train.distributed.zero import ZeroEngine

    return Rank(workload, ZeroEngine(objective, workload.plan, _FakeRanks(_RANK, RANKS, RANKS, device)), device)


def measured(family: str, setting: str, trimmed: Path | None) -> dict[str, str]:
    """Time the steps on the first GPU. DeepSpeed keeps its model, so each call needs a process of its own."""
    use_expandable_segments()
    machine = Machine.here()
    workload = Workload(family, setting, machine, trimmed)
    objective, started = workload.new_objective(machine.device), time.perf_counter()
    if isinstance(objective, PackedLoss):
        assert speed_up(objective, workload.plan, workload.examples, workload.encoder, Ranks(device=machine.device))
    compile_s = time.perf_counter() - started
    batches = [
        [(batch, _pinned(inputs)) for batch, inputs in workload.slowest_batches(step + 1)] for step in range(STEPS)
    ]
    with fake_peers():
        rank, seconds = as_rank(workload, objective, machine.device), []
        release_memory()
        torch.cuda.reset_peak_memory_stats()
        for micro_batches in batches[:_WARM_UP_STEPS] + batches:
            started = time.perf_counter()
            rank.step(micro_batches)
            torch.cuda.synchronize()
            seconds.append(time.perf_counter() - started)
        print(family, setting, "steps, s:", *(f"{one:.3f}" for one in seconds), file=sys.stderr)
        seconds, count = seconds[_WARM_UP_STEPS:], fmean(map(len, batches))
        planned = max(workload.plan.peak_bytes(batch) for micro_batches in batches for batch, _ in micro_batches)
        return {
            "Micro-batches": f"{count:.1f}",
            "Step, s": f"{fmean(seconds):.3f} ({min(seconds):.2f} to {max(seconds):.2f})",
            "Wire, s": f"{rank.wire_s(count):.3f}",
            **workload.figures(fmean(seconds) + rank.wire_s(count)),
            "Peak GB": f"{torch.cuda.max_memory_allocated() / GB:.1f}",
            "Planned GB": f"{planned / GB:.1f}",
            "Compiling, s": f"{compile_s:.0f}",
        }


def _pinned(inputs: Inputs) -> Inputs:
    return {name: value.pin_memory() if isinstance(value, torch.Tensor) else value for name, value in inputs.items()}
