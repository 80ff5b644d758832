"""The learner on several devices: DeepSpeed's ZeRO, stage 2 or 3."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import deepspeed
import torch
from torch import Tensor
from transformers.integrations.deepspeed import HfDeepSpeedConfig, unset_hf_deepspeed_config

from jdococr.models.batches import Inputs
from jdococr.train.job import Job
from jdococr.train.learner import adamw, set_rates
from jdococr.train.loss import Objective
from jdococr.train.ranks import Ranks

_BUCKET_NUMBERS = 200_000_000
_TAG = "zero"


class Zero:
    def __init__(self, build: Callable[[], Objective], job: Job, ranks: Ranks) -> None:
        self._ranks, self._is_sharded = ranks, job.placement.is_sharded
        deepspeed.utils.logger.setLevel(logging.ERROR)
        # Its shared-memory reduction, for CPUs only, needs a compiler and a minute to build.
        deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
        deepspeed.init_distributed(torch.distributed.get_backend(), verbose=False)
        config = _config(job, ranks)
        # While this lives, transformers divides the weights as it loads them, so that no GPU ever holds them all.
        # A tiny model is built whole: its random weights must not depend on the number of ranks.
        dividing = HfDeepSpeedConfig(config) if job.encoder.spec.path else None
        self.objective = ranks.together(build)
        if dividing:
            unset_hf_deepspeed_config()
            # Loading in parts, transformers notes every renaming it knows as done, and would undo them all on saving.
            model = self.objective.model
            model._weight_conversions = [done for done in getattr(model, "_weight_conversions", ()) if done.was_used()]
        optimizer = adamw(self.objective, dict(self.objective.model.named_parameters()), job.config.train)
        self._engine, *_ = deepspeed.initialize(model=self.objective, optimizer=optimizer, config=config)

    def accumulate(self, inputs: Inputs, weight: float, ends_step: bool) -> Tensor:
        self._engine.set_gradient_accumulation_boundary(ends_step)
        loss: Tensor = self._engine(**inputs) * weight
        # ZeRO takes the mean over ranks, and the weight has already divided by the whole step's tokens.
        self._engine.backward(loss * self._ranks.count, scale_wrt_gas=False)
        if not ends_step:
            self._engine.step()  # between boundaries this only counts the pass
        return loss.detach()

    def update(self, share: float) -> float:
        set_rates(self._engine.optimizer.param_groups, share)
        self._engine.step()
        norm = self._engine.get_global_grad_norm()
        return float("nan") if norm is None else float(norm)

    def save(self, folder: Path) -> None:
        self._engine.save_checkpoint(folder, _TAG, save_latest=False, exclude_frozen_parameters=True)

    def load(self, folder: Path) -> None:
        loaded, _ = self._engine.load_checkpoint(folder, _TAG, load_module_strict=False)
        if loaded is None:
            raise FileNotFoundError(2, "this checkpoint is incomplete; delete it", str(folder))

    def weights(self, everywhere: bool = False) -> dict[str, Tensor]:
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


def _config(job: Job, ranks: Ranks) -> dict[str, Any]:
    settings = job.config.train
    bucket = min(_BUCKET_NUMBERS, job.plan.memory.cost.parameters)
    return {
        # The plan decides what a pass holds and where a step ends. DeepSpeed only insists on having numbers.
        "train_micro_batch_size_per_gpu": 1,
        "gradient_accumulation_steps": 2,
        "gradient_clipping": settings.max_grad_norm,
        "bf16": {"enabled": job.placement.dtype == torch.bfloat16},
        "data_types": {"grad_accum_dtype": "fp32"},
        "zero_optimization": {
            "stage": settings.zero_stage,
            "overlap_comm": ranks.device.type == "cuda",
            "reduce_bucket_size": bucket,
            "allgather_bucket_size": _BUCKET_NUMBERS,
        },
    }
