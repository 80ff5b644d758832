"""Checkpoints as shards of each parameter, so that any number of processes can resume what any other number saved.

Files are memory-mapped, so each process reads only the shards that it will own.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from jdococr.internals.deepspeed.state import Span, saved_parts

ONE_PROCESS_FILE, ZERO_TAG = "state.pt", "zero"
# DeepSpeed saves the `Objective` that wraps the model, so each parameter's name has this prefix.
_WRAPPER = "model."
_WHOLE: Span = (slice(None), 0)


@dataclass(frozen=True)
class Shard:
    """A range of one flattened parameter, from `start` on."""

    start: int
    # These are the master weights and Adam's two moments. A parameter that never had a gradient has no moments.
    tensors: list[Tensor]
    steps: Tensor | None

    @classmethod
    def of(cls, master: Tensor, adam: dict[str, Tensor], span: Span = _WHOLE) -> "Shard":
        """Return a view of that span of `master` and of its moments."""
        tensors = [master, *(adam[key] for key in ("exp_avg", "exp_avg_sq") if adam)]
        return cls(span[1], [tensor.detach().view(-1)[span[0]] for tensor in tensors], adam.get("step"))

    @property
    def end(self) -> int:
        return self.start + len(self.tensors[0])


Shards = dict[str, list[Shard]]


def restore_from(saved: Iterable[Shard], optimizer: torch.optim.Optimizer, master: Tensor, span: Span = _WHOLE) -> None:
    """Fill that span of `master`, and of its Adam state, from the saved shards of its parameter that overlap it."""
    adam = optimizer.state[master]
    if not adam:  # fused AdamW creates its state only in its first step
        adam.update(step=master.new_zeros(()), exp_avg=torch.zeros_like(master), exp_avg_sq=torch.zeros_like(master))
    local = Shard.of(master, adam, span)
    for shard in saved:
        start, end = max(local.start, shard.start), min(local.end, shard.end)
        for target, source in zip(local.tensors, shard.tensors if start < end else (), strict=False):
            target[start - local.start : end - local.start].copy_(source[start - shard.start : end - shard.start])
        if shard.steps is not None:
            adam["step"].copy_(shard.steps)


def read_shards(folder: Path, processes: int, zero_stage: int | None, names: list[str]) -> Shards:
    """Return the saved shards by name. `names` are the trainable parameters, in the order of the optimizer's groups."""
    if not zero_stage:
        saved = torch.load(folder / ONE_PROCESS_FILE, map_location="cpu", mmap=True, weights_only=True)
        states = saved["optimizer"]["state"]
        return {name: [Shard.of(saved["masters"][name], states.get(index, {}))] for index, name in enumerate(names)}
    shards: Shards = defaultdict(list)
    for name, master, adam, span in saved_parts(folder / ZERO_TAG, zero_stage, processes):
        shards[name.removeprefix(_WRAPPER)].append(Shard.of(master, adam, span))
    return dict(shards)
