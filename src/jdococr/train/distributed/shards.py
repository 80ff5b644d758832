"""A checkpoint as pieces of each parameter, so that any number of processes can resume what any other number saved.

Files are mapped into memory, and so each process reads only the pieces that it will own.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

ONE_PROCESS_FILE, ZERO_TAG = "state.pt", "zero"
# DeepSpeed saves the wrapper that computes the loss, whose names for the model's parameters start with this.
_WRAPPER = "model."


@dataclass(frozen=True)
class Shard:
    """A run of one flattened parameter's numbers, from `start` on."""

    start: int
    # The master weights and Adam's two moments. Adam has no state for a parameter that has never had a gradient.
    tensors: list[Tensor]
    steps: Tensor | None

    @classmethod
    def of(cls, master: Tensor, adam: dict[str, Tensor], place: slice = slice(None), start: int = 0) -> "Shard":
        """`place` is where the run lies in `master` and in its moments. The shard is a view of them."""
        tensors = [master, *(adam[key] for key in ("exp_avg", "exp_avg_sq") if adam)]
        return cls(start, [tensor.detach().view(-1)[place] for tensor in tensors], adam.get("step"))

    @property
    def end(self) -> int:
        return self.start + len(self.tensors[0])


Shards = dict[str, list[Shard]]


def adam_state(optimizer: torch.optim.Optimizer, master: Tensor) -> dict[str, Tensor]:
    """Fused AdamW's state for `master`, which the optimizer itself would make only in its first step."""
    if not optimizer.state[master]:
        moments = {key: torch.zeros_like(master) for key in ("exp_avg", "exp_avg_sq")}
        optimizer.state[master] = {"step": master.new_zeros(()), **moments}
    state: dict[str, Tensor] = optimizer.state[master]
    return state


def copy_shard(saved: Iterable[Shard], own: Shard) -> None:
    """Fill `own` from those saved shards of the same parameter that overlap it."""
    assert own.steps is not None
    for shard in saved:
        start, end = max(own.start, shard.start), min(own.end, shard.end)
        for target, source in zip(own.tensors, shard.tensors if start < end else (), strict=False):
            target[start - own.start : end - own.start].copy_(source[start - shard.start : end - shard.start])
        if shard.steps is not None:
            own.steps.copy_(shard.steps)


def read_shards(folder: Path, processes: int, zero_stage: int | None, names: list[str]) -> Shards:
    """`names` are the parameters that train, in the order of the optimizer's groups."""
    shards: Shards = defaultdict(list)
    found = _of_zero(folder / ZERO_TAG, processes, zero_stage) if zero_stage else _of_one_process(folder, names)
    for name, shard in found:
        shards[name].append(shard)
    return dict(shards)


def stage_3_places(sizes: Iterable[int], rank: int, ranks: int) -> Iterator[tuple[slice, int]]:
    """Each rank has an equal part of every parameter. Yields its place in the rank's buffer, and its start."""
    offset = 0
    for size in sizes:
        part = -(-size // ranks)
        yield slice(offset, offset + max(0, min(part, size - rank * part))), rank * part
        offset += part


def _of_one_process(folder: Path, names: list[str]) -> Iterator[tuple[str, Shard]]:
    saved = _mapped(folder / ONE_PROCESS_FILE)
    for number, name in enumerate(names):
        yield name, Shard.of(saved["masters"][name], saved["optimizer"]["state"].get(number, {}))


def _of_zero(folder: Path, processes: int, stage: int | None) -> Iterator[tuple[str, Shard]]:
    from deepspeed.runtime.fp16.loss_scaler import LossScaleConfig, LossScaleProfile, LossScaler
    from deepspeed.runtime.zero.config import ZeroStageEnum
    from deepspeed.utils.tensor_fragment import fragment_address

    def read(pattern: str) -> Any:
        if (path := next(folder.glob(pattern), None)) is None:
            raise FileNotFoundError(f"it lacks {folder.name}/{pattern}")
        records = [LossScaler, LossScaleConfig, LossScaleProfile, ZeroStageEnum, fragment_address]
        with torch.serialization.safe_globals(records):
            return _mapped(path)

    groups = read("zero_pp_rank_0_*_model_states.pt")["param_shapes"] if stage == 3 else []
    starts: dict[str, int] = defaultdict(int)
    for rank in range(processes):
        saved = read(f"*zero_pp_rank_{rank}_*_optim_states.pt")["optimizer_state_dict"]
        # Under stage 2 each rank has one stretch of all the parameters, laid end to end.
        for group, fragments in enumerate(saved.get("param_slice_mappings", ())):
            master, adam = (
                saved["single_partition_of_fp32_groups"][group],
                saved["base_optimizer_state"]["state"][group],
            )
            for name, fragment in fragments.items():
                place = slice(fragment.start, fragment.start + fragment.numel)
                yield name.removeprefix(_WRAPPER), Shard.of(master, adam, place, starts[name])
                starts[name] += fragment.numel
        for group, shapes in enumerate(groups):
            master, adam = saved["fp32_flat_groups"][group], saved["optimizer_state_dict"]["state"][group]
            places = stage_3_places((shape.numel() for shape in shapes.values()), rank, processes)
            for name, (place, start) in zip(shapes, places, strict=True):
                yield name.removeprefix(_WRAPPER), Shard.of(master, adam, place, start)


def _mapped(path: Path) -> Any:
    return torch.load(path, map_location="cpu", mmap=True, weights_only=True)
