"""Where ZeRO keeps each parameter, in memory and in a checkpoint. Importing this module does not import DeepSpeed."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

# A rank's part of a parameter is a slice of a flat buffer, and the offset in the parameter where that slice belongs.
Span = tuple[slice, int]


def start_deepspeed() -> None:
    """Start DeepSpeed, quietly, on the process group that torch already has."""
    import deepspeed

    deepspeed.utils.logger.setLevel(logging.ERROR)
    # The shared-memory reduction, which only CPUs use, needs a compiler and a minute to build.
    deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
    deepspeed.init_distributed(torch.distributed.get_backend(), verbose=False)


def full_shape(parameter: Tensor) -> torch.Size:
    """Return the shape of the whole parameter. Under ZeRO-3 the tensor itself is empty until it is gathered."""
    return getattr(parameter, "ds_shape", parameter.shape)


def owned_parts(zero: Any, stage: int, rank: int, ranks: int) -> Iterator[tuple[Tensor, Tensor, Span]]:
    """Yield each trainable parameter, with this rank's flat buffer of master weights and its span in that buffer."""
    masters = zero.fp32_partitioned_groups_flat if stage == 3 else zero.single_partition_of_fp32_groups
    for master, group in zip(masters, zero.fp16_groups if stage == 3 else zero.bit16_groups, strict=True):
        spans = _stage_3_spans(map(full_shape, group), rank, ranks) if stage == 3 else map(_stage_2_span, group)
        yield from ((parameter, master, span) for parameter, span in zip(group, spans, strict=True))


def copy_masters_to_model(zero: Any, stage: int) -> None:
    if stage == 2:
        zero.update_lp_params()
        return
    zero._partition_all_parameters()
    for group in range(len(zero.fp16_groups)):
        zero._reassign_or_swap_out_partitioned_parameters(group)


def saved_parts(folder: Path, stage: int, ranks: int) -> Iterator[tuple[str, Tensor, dict[str, Tensor], Span]]:
    """Yield each saved part of a parameter: its name, the flat master weights, their Adam state, and its span."""
    groups = _read(folder, "zero_pp_rank_0_*_model_states.pt")["param_shapes"] if stage == 3 else []
    offsets = Counter[str]()
    for rank in range(ranks):
        saved = _read(folder, f"*zero_pp_rank_{rank}_*_optim_states.pt")["optimizer_state_dict"]
        # Stage 2 lays all the parameters end to end, and gives each rank one contiguous range of them.
        for group, fragments in enumerate(saved.get("param_slice_mappings", ())):
            master = saved["single_partition_of_fp32_groups"][group]
            adam = saved["base_optimizer_state"]["state"][group]
            for name, fragment in fragments.items():
                yield name, master, adam, (slice(fragment.start, fragment.start + fragment.numel), offsets[name])
                offsets[name] += fragment.numel
        for group, shapes in enumerate(groups):
            master, adam = saved["fp32_flat_groups"][group], saved["optimizer_state_dict"]["state"][group]
            for name, span in zip(shapes, _stage_3_spans(shapes.values(), rank, ranks), strict=True):
                yield name, master, adam, span


def _stage_2_span(parameter: Any) -> Span:
    if (mapping := parameter._hp_mapping) is None:
        return slice(0, 0), 0
    fragment = mapping.hp_fragment_address
    return slice(fragment.start, fragment.start + fragment.numel), mapping.lp_fragment_address.start


def _stage_3_spans(shapes: Iterable[torch.Size], rank: int, ranks: int) -> Iterator[Span]:
    """Yield a rank's span of each parameter. Stage 3 gives every rank an equal part, and pads the last ones."""
    start = 0
    for size in (shape.numel() for shape in shapes):
        part = -(-size // ranks)
        yield slice(start, start + max(0, min(part, size - rank * part))), rank * part
        start += part


def _read(folder: Path, pattern: str) -> Any:
    from deepspeed.runtime.fp16.loss_scaler import LossScaleConfig, LossScaleProfile, LossScaler
    from deepspeed.runtime.zero.config import ZeroStageEnum
    from deepspeed.utils.tensor_fragment import fragment_address

    if (path := next(folder.glob(pattern), None)) is None:
        raise FileNotFoundError(f"it lacks {folder.name}/{pattern}")
    with torch.serialization.safe_globals(
        [LossScaler, LossScaleConfig, LossScaleProfile, ZeroStageEnum, fragment_address]
    ):
        return torch.load(path, map_location="cpu", mmap=True, weights_only=True)
