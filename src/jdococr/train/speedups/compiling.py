"""The speed-ups that a long job prepares at its start: compiled layers, cuDNN's attention and FP8.

They are kept only if they agree with the uncompiled layers, on the job's own weights and on every one of its ranks.
"""

import logging
from collections.abc import Callable
from contextlib import ExitStack

import torch
from torch import Tensor

from jdococr.errors import first_line
from jdococr.internals.torch import compiled
from jdococr.models.batches import Inputs, to_device
from jdococr.models.encoder import Encoder
from jdococr.models.example import Example
from jdococr.models.family import uncompiled
from jdococr.models.machine import release_memory
from jdococr.train.data.plan import TrainPlan
from jdococr.train.distributed.ranks import Ranks
from jdococr.train.loss import PackedLoss
from jdococr.train.speedups import cudnn, fp8

# Compiling takes up to a minute, and should save about a quarter of each step. It pays off for a job that would take
# this long at the GPUs' peak, and so over twice as long in practice.
_BREAK_EVEN_S = 100
# This peak is assumed for a card whose data sheet we do not have.
_DEFAULT_FLOPS = 200e12
_SAMPLES_PER_PARAMETER = 4096
# These limit the relative error of the loss and the gradient. Rounding alone moves a bf16 gradient by a few hundredths
# and an FP8 one by a few tenths. A wrong kernel moves it by about its own size.
_TOLERANCES = {"fp32": 1e-3, "bf16": 0.25, "fp8": 0.6}
log = logging.getLogger(__name__)


def should_compile(plan: TrainPlan) -> bool:
    """Decide by the whole job, not by what is left of it, so that a resumed job computes as an unbroken one does."""
    settings, placement = plan.settings, plan.memory.placement
    if not plan.memory.packing or placement.is_sharded or settings.compile is False:
        return False
    if settings.compile or not placement.machine.has_bf16 or placement.dtype != torch.bfloat16:
        return bool(settings.compile)
    peak = placement.ranks * (placement.machine.listed_flops(placement.dtype) or _DEFAULT_FLOPS)
    # Uncompiled, FP8 spends more on scaling than it saves.
    return settings.precision == "fp8" or plan.flops() / peak > _BREAK_EVEN_S


def speed_up(
    objective: PackedLoss,
    plan: TrainPlan,
    examples_of: Callable[[list[int]], list[Example]],
    encoder: Encoder,
    ranks: Ranks,
) -> bool:
    """Apply what the plan asks for. If that fails its check, restore the layers and return False."""
    machine = plan.memory.placement.machine
    precision = machine.precision(plan.settings.precision)
    if not plan.memory.compiled and precision != "fp8":
        return True
    examples = ranks.together(lambda: examples_of(_typical_pages(plan)))
    inputs = to_device(objective.batch(encoder, examples), ranks.device)
    with ExitStack() as undo:
        try:
            expected = _loss_and_gradient(objective, inputs)
            if precision == "fp8":
                undo.callback(fp8.use_fp8(objective.model, emulate=not machine.has_fp8))
                undo.callback(setattr, objective, "token_multiple", 1)
                objective.token_multiple = fp8.MULTIPLE
            if plan.memory.compiled:
                torch.compiler.reset()  # the jobs of a sweep would share one limit on recompiling
                undo.callback(objective.use_compiler, uncompiled)
                objective.use_compiler(cudnn.with_cudnn(compiled) if machine.has_fast_cudnn else compiled)
            if plan.memory.compiled and machine.has_fast_cudnn:
                undo.callback(setattr, objective, "planned_patches", frozenset())
                objective.planned_patches = cudnn.plan_common_images(plan, encoder, ranks.device)
            found = _loss_and_gradient(objective, inputs)
            gap = torch.stack([(a - b).norm() / b.norm() for a, b in zip(found, expected, strict=True)]).max().item()
            log.info("The loss or gradient moves by %.3g of its size.", gap)
            error = None if gap < _TOLERANCES[precision] else f"the loss or gradient moves by {gap:.2g} of its size"
        except Exception as failure:  # the compiler's errors are of many kinds, and memory may run out too
            error = first_line(failure)
        if not (error := next(filter(None, ranks.gather(error)), None)):
            undo.pop_all()
    release_memory()
    if error and ranks.is_first:
        what = "FP8 and compiled layers" if precision == "fp8" else "Compiled layers"
        log.warning("%s are not used (%s). Training goes on without them.", what, error)
    elif precision == "fp8" and not machine.has_fp8 and ranks.is_first:
        log.warning("This machine cannot multiply in FP8, so that is emulated. It is slower than bf16.")
    return not error


def _typical_pages(plan: TrainPlan) -> list[int]:
    """Choose typical pages, since the compiler tunes for its first row. Two also show that pages are kept apart."""
    by_length = sorted(range(len(plan.sizes)), key=lambda page: plan.sizes[page].tokens)
    pages = [by_length[len(by_length) // 3], by_length[len(by_length) // 2]]
    return pages if plan.memory.fits([plan.sizes[page] for page in pages], 1) else pages[:1]


def _loss_and_gradient(objective: PackedLoss, inputs: Inputs) -> tuple[Tensor, Tensor]:
    """Return the loss and a sample of each gradient. Gradients are freed once sampled, so this needs little memory."""
    samples = {}

    def sample(parameter: Tensor) -> None:
        assert parameter.grad is not None
        stride = max(1, parameter.numel() // _SAMPLES_PER_PARAMETER) | 1  # an even stride might stay in one column
        samples[parameter], parameter.grad = parameter.grad.flatten()[::stride].to(torch.float32, copy=True), None

    trained = [parameter for parameter in objective.parameters() if parameter.requires_grad]
    objective.set_activation_checkpointing(1)
    with ExitStack() as hooks:
        for parameter in trained:
            hooks.enter_context(parameter.register_post_accumulate_grad_hook(sample))
        torch.manual_seed(0)  # the model may have dropout
        loss = objective(**inputs)
        loss.backward()
    return loss.detach(), torch.cat([samples[parameter] for parameter in trained if parameter in samples])
