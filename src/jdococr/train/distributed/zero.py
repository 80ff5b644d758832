"""The training engine for several devices: DeepSpeed's ZeRO, stage 2 or 3."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import deepspeed
import torch
from torch import Tensor
from transformers.integrations import HfDeepSpeedConfig

from jdococr.errors import UserError
from jdococr.internals.deepspeed.collectives import LeanZero2
from jdococr.internals.deepspeed.state import copy_masters_to_model, owned_parts, start_deepspeed
from jdococr.internals.transformers import drop_unused_weight_conversions, unset_hf_deepspeed_config
from jdococr.models.batches import Inputs
from jdococr.models.cost import tower_layers
from jdococr.train.data.plan import TrainPlan
from jdococr.train.distributed.ranks import Ranks
from jdococr.train.distributed.shards import ZERO_TAG, Shards, restore_from
from jdococr.train.engine import adamw, set_rates
from jdococr.train.job import TrainJob
from jdococr.train.loss import Objective

_MAX_BUCKET_ELEMENTS, _MAX_LIVE_ELEMENTS = 200_000_000, 1_000_000_000


def build_for_zero(build: Callable[[], Objective], job: TrainJob, ranks: Ranks) -> Objective:
    """Call `build`. Under stage 3, transformers shards the weights as it loads them, so that no GPU holds them all."""
    start_deepspeed()
    # A tiny model is built whole, because its random weights must not depend on the number of ranks.
    if not (job.placement.is_sharded and job.encoder.spec.path):
        return ranks.together(build)
    _alive = HfDeepSpeedConfig(_config(job.plan, ranks))  # transformers keeps only a weak reference to it
    objective = ranks.together(build)
    unset_hf_deepspeed_config()
    ranks.together(lambda: drop_unused_weight_conversions(objective.model))
    return objective


class ZeroEngine:
    def __init__(self, objective: Objective, plan: TrainPlan, ranks: Ranks) -> None:
        self.objective, self._ranks, self._is_sharded = objective, ranks, plan.memory.placement.is_sharded
        start_deepspeed()
        optimizer = adamw(objective, dict(objective.model.named_parameters()), plan.settings)
        self._engine, *_ = deepspeed.initialize(model=objective, optimizer=optimizer, config=_config(plan, ranks))
        self.optimizer = self._engine.optimizer
        if not self._is_sharded:
            text, vision = tower_layers(objective.model)
            head = objective.model.get_output_embeddings()
            LeanZero2.take_over(self.optimizer, objective.model, [*vision, *text, head])

    def accumulate(self, inputs: Inputs, weight: float, ends_step: bool) -> Tensor:
        self._engine.set_gradient_accumulation_boundary(ends_step)
        loss: Tensor = self._engine(**inputs) * weight
        self._wait_for_weights()
        # `weight` already divides by the whole step's tokens, so this undoes the mean over ranks that ZeRO-3 takes.
        self._engine.backward(loss * (self._ranks.count if self._is_sharded else 1), scale_wrt_gas=False)
        if not ends_step:
            self._engine.step()  # within a step this only counts the micro-batch
        return loss.detach()

    def update(self, lr_scale: float) -> float:
        # Collectives are matched only by their order, so two gradients of one size could be mixed up without an error.
        if not self._is_sharded and len(set(self._ranks.gather(self.optimizer.gradient_order))) > 1:
            raise UserError(
                "the processes computed their gradients in different orders, and nothing of this step was applied; "
                "run the same command with train.compile=false, or on one GPU"
            )
        set_rates(self.optimizer.param_groups, lr_scale)
        self._engine.step()
        norm = self._engine.get_global_grad_norm()
        return float("nan") if norm is None else float(norm)

    def save(self, folder: Path) -> None:
        self._wait_for_weights()
        self._engine.save_checkpoint(folder, ZERO_TAG, save_latest=False, exclude_frozen_parameters=True)

    @torch.no_grad()
    def restore(self, saved: Shards) -> None:
        names = {parameter: name for name, parameter in self.objective.model.named_parameters()}
        stage = 3 if self._is_sharded else 2
        for parameter, master, span in owned_parts(self.optimizer, stage, self._ranks.rank, self._ranks.count):
            restore_from(saved[names[parameter]], self.optimizer.optimizer, master, span)
        copy_masters_to_model(self.optimizer, stage)

    def weights(self, everywhere: bool = False) -> dict[str, Tensor]:
        self._wait_for_weights()
        model = self.objective.model
        gathered: dict[int, Tensor] = {}
        for parameter in model.parameters():
            with deepspeed.zero.GatheredParameters([parameter]):
                if everywhere:
                    gathered[id(parameter)] = parameter.detach().clone() if self._is_sharded else parameter.detach()
                elif self._ranks.is_first:
                    gathered[id(parameter)] = parameter.detach().to("cpu", copy=True)
        # Tied weights stay one tensor under two names.
        return {name: gathered.get(id(value), value) for name, value in model.state_dict(keep_vars=True).items()}

    def _wait_for_weights(self) -> None:
        if not self._is_sharded:
            self.optimizer.wait_for_weights()


def _config(plan: TrainPlan, ranks: Ranks) -> dict[str, Any]:
    settings, cost, placement = plan.settings, plan.memory.cost, plan.memory.placement
    # DeepSpeed's own limits suit large models. Under them a small one would never fill a bucket or release a weight.
    bucket = min(_MAX_BUCKET_ELEMENTS, cost.parameters // 4)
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
        "stage3_max_live_parameters": min(_MAX_LIVE_ELEMENTS, cost.parameters // 4),
        "stage3_max_reuse_distance": min(_MAX_LIVE_ELEMENTS, cost.parameters // 4),
    }
    return {
        # The plan decides the micro-batches and the gradient accumulation. DeepSpeed only requires some numbers here.
        "train_micro_batch_size_per_gpu": 1,
        "gradient_accumulation_steps": 2,
        "gradient_clipping": settings.max_grad_norm,
        "gradient_allreduce_op": "mean" if placement.is_sharded else "sum",
        # A gradient that is not finite shows in the norm, so it needs no check of its own.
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
