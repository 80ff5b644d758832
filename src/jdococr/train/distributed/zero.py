"""The learner on several devices: DeepSpeed's ZeRO, stage 2 or 3."""

import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import deepspeed
import torch
from torch import Tensor
from transformers.integrations.deepspeed import HfDeepSpeedConfig, unset_hf_deepspeed_config

from jdococr.errors import UserError
from jdococr.models.batches import Inputs
from jdococr.train.data.plan import TrainPlan
from jdococr.train.distributed.collectives import LeanZero2
from jdococr.train.distributed.ranks import Ranks
from jdococr.train.distributed.shards import ZERO_TAG, Shard, Shards, adam_state, copy_shard, stage_3_places
from jdococr.train.engine import adamw, set_rates
from jdococr.train.job import TrainJob
from jdococr.train.loss import Objective

_BUCKET_NUMBERS, _LIVE_NUMBERS = 200_000_000, 1_000_000_000


def build_for_zero(build: Callable[[], Objective], job: TrainJob, ranks: Ranks) -> Objective:
    """Under stage 3, transformers divides the weights as it loads them, so that no GPU ever holds them all."""
    _start_deepspeed()
    # A tiny model is built whole: its random weights must not depend on the number of ranks.
    dividing = HfDeepSpeedConfig(_config(job.plan, ranks)) if job.encoder.spec.path else None
    objective = ranks.together(build)
    if dividing:
        unset_hf_deepspeed_config()
        # Loading in parts, transformers notes every renaming it knows as done, and would undo them all on saving.
        model = objective.model
        model._weight_conversions = [done for done in getattr(model, "_weight_conversions", ()) if done.was_used()]
    return objective


def _start_deepspeed() -> None:
    deepspeed.utils.logger.setLevel(logging.ERROR)
    # Its shared-memory reduction, for CPUs only, needs a compiler and a minute to build.
    deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
    deepspeed.init_distributed(torch.distributed.get_backend(), verbose=False)


class Zero:
    def __init__(self, objective: Objective, plan: TrainPlan, ranks: Ranks) -> None:
        self.objective, self._ranks, self._is_sharded = objective, ranks, plan.memory.placement.is_sharded
        _start_deepspeed()
        optimizer = adamw(objective, dict(objective.model.named_parameters()), plan.settings)
        self._engine, *_ = deepspeed.initialize(model=objective, optimizer=optimizer, config=_config(plan, ranks))
        self._zero = self._engine.optimizer
        if not self._is_sharded:
            LeanZero2.take_over(self._zero, self.objective.model)

    def accumulate(self, inputs: Inputs, weight: float, ends_step: bool) -> Tensor:
        self._engine.set_gradient_accumulation_boundary(ends_step)
        loss: Tensor = self._engine(**inputs) * weight
        self._await_weights()
        # The weight has already divided by the whole step's tokens, and ZeRO-3 can only take the mean over ranks.
        self._engine.backward(loss * (self._ranks.count if self._is_sharded else 1), scale_wrt_gas=False)
        if not ends_step:
            self._engine.step()  # between boundaries this only counts the pass
        return loss.detach()

    def update(self, share: float) -> float:
        # Collectives are matched by their order alone, so two gradients of one size could be mixed up without a sign.
        if not self._is_sharded and len(set(self._ranks.gather(self._zero.order))) > 1:
            raise UserError(
                "the processes computed their gradients in different orders, and nothing of this step was applied; "
                "run the same command with train.compile=false, or on one GPU"
            )
        set_rates(self._zero.param_groups, share)
        self._engine.step()
        norm = self._engine.get_global_grad_norm()
        return float("nan") if norm is None else float(norm)

    def save(self, folder: Path) -> None:
        self._await_weights()
        self._engine.save_checkpoint(folder, ZERO_TAG, save_latest=False, exclude_frozen_parameters=True)

    @torch.no_grad()
    def restore(self, saved: Shards) -> None:
        names = {parameter: name for name, parameter in self.objective.model.named_parameters()}
        for parameter, shard in self._own_shards():
            copy_shard(saved[names[parameter]], shard)
        if not self._is_sharded:
            self._zero.update_lp_params()
            return
        self._zero._partition_all_parameters()
        for group in range(len(self._zero.fp16_groups)):
            self._zero._reassign_or_swap_out_partitioned_parameters(group)

    def weights(self, everywhere: bool = False) -> dict[str, Tensor]:
        self._await_weights()
        model = self.objective.model
        whole: dict[int, Tensor] = {}
        for parameter in model.parameters():
            with deepspeed.zero.GatheredParameters([parameter]):
                if everywhere:
                    whole[id(parameter)] = parameter.detach().clone() if self._is_sharded else parameter.detach()
                elif self._ranks.is_first:
                    whole[id(parameter)] = parameter.detach().to("cpu", copy=True)
        # Tied weights stay one tensor under two names.
        return {name: whole.get(id(value), value) for name, value in model.state_dict(keep_vars=True).items()}

    def _await_weights(self) -> None:
        if not self._is_sharded:
            self._zero.await_weights()

    def _own_shards(self) -> Iterator[tuple[Tensor, Shard]]:
        """Each parameter of which this rank has a part, with a view of that part."""
        zero = self._zero
        masters = zero.fp32_partitioned_groups_flat if self._is_sharded else zero.single_partition_of_fp32_groups
        for master, parameters in zip(
            masters, zero.fp16_groups if self._is_sharded else zero.bit16_groups, strict=True
        ):
            adam = adam_state(zero.optimizer, master)
            if self._is_sharded:
                places = stage_3_places((one.ds_numel for one in parameters), self._ranks.rank, self._ranks.count)
            else:
                places = map(_stage_2_place, parameters)
            for parameter, (place, start) in zip(parameters, places, strict=True):
                yield parameter, Shard.of(master, adam, place, start)


def _stage_2_place(parameter: Any) -> tuple[slice, int]:
    if (mapping := parameter._hp_mapping) is None:
        return slice(0, 0), 0
    fragment = mapping.hp_fragment_address
    return slice(fragment.start, fragment.start + fragment.numel), mapping.lp_fragment_address.start


def _config(plan: TrainPlan, ranks: Ranks) -> dict[str, Any]:
    settings, cost, placement = plan.settings, plan.memory.cost, plan.memory.placement
    # DeepSpeed's own limits suit large models. Under them a small one would never fill a bucket or release a weight.
    bucket = min(_BUCKET_NUMBERS, cost.parameters // 4)
    stage_2 = {
        # `LeanZero2` overlaps the large gradients itself, and without waiting for the device.
        "overlap_comm": False,
        # The fast matrix kernels, and all compiled ones, need every weight to start at a multiple of 16 bytes.
        "parameter_alignment": True,
    }
    stage_3 = {
        "overlap_comm": ranks.device.type == "cuda",
        "stage3_param_persistence_threshold": 10 * cost.text.width,
        "stage3_prefetch_bucket_size": bucket // 4,
        "stage3_max_live_parameters": min(_LIVE_NUMBERS, cost.parameters // 4),
        "stage3_max_reuse_distance": min(_LIVE_NUMBERS, cost.parameters // 4),
    }
    return {
        # The plan decides what a pass holds and where a step ends. DeepSpeed only insists on having numbers.
        "train_micro_batch_size_per_gpu": 1,
        "gradient_accumulation_steps": 2,
        "gradient_clipping": settings.max_grad_norm,
        "gradient_allreduce_op": "mean" if placement.is_sharded else "sum",
        # A gradient that is not finite shows in its norm, so it needs no search of its own.
        "bf16": {"enabled": placement.dtype == torch.bfloat16, "check_grad_overflow": False},
        "data_types": {"grad_accum_dtype": "fp32"},
        # This timer would make the host wait for the GPU twice in every micro-batch.
        "timers": {"throughput": {"enabled": False}},
        "zero_optimization": {
            "stage": settings.zero_stage,
            "reduce_bucket_size": bucket,
            **(stage_3 if placement.is_sharded else stage_2),
        },
    }
