"""`train.compile=true`: compiled layers, kept only if they agree with the plain path on this very machine."""

import logging
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from transformers import PreTrainedModel

from jdococr.errors import first_line
from jdococr.models.batches import to_device
from jdococr.models.encoder import Encoder
from jdococr.models.example import Example
from jdococr.train.loss import Objective, PackedLoss, PlainLoss

_NUMBERS_PER_PARAMETER = 4096
# Rounding alone moves a bf16 gradient by a few hundredths; a wrong kernel moves it by about its own size.
_TOLERANCES = {torch.float32: 1e-3, torch.bfloat16: 0.25}
log = logging.getLogger(__name__)


def compiled_or_not(
    model: PreTrainedModel, encoder: Encoder, examples: Sequence[Example], compiler: Callable | None = None
) -> Objective:
    plain = PlainLoss(model, encoder)
    expected = _loss_and_gradient(plain, encoder, [[example] for example in examples])
    plain.recompute(0)
    objective = PackedLoss(model, encoder)
    objective.transform_layers(compiler or (lambda forward: torch.compile(forward, dynamic=True)))
    try:
        found = _loss_and_gradient(objective, encoder, [examples])
        errors = [(ours - theirs).norm() / theirs.norm() for ours, theirs in zip(found, expected, strict=True)]
        agrees = all(error < _TOLERANCES[model.dtype] for error in errors)
        fault = None if agrees else "their loss or gradient is not the plain path's"
    except RuntimeError as error:  # the compiler's own errors are of this kind, and so is running out of memory
        fault = first_line(error)
    if fault:
        log.warning("Compiled layers are not used (%s). Training goes on without them.", fault)
        objective.transform_layers(lambda forward: forward)
    return objective


def _loss_and_gradient(
    objective: Objective, encoder: Encoder, passes: Sequence[Sequence[Example]]
) -> tuple[Tensor, Tensor]:
    """Of the gradient, a sample from every parameter."""
    objective.recompute(1)
    try:
        losses = []
        for examples in passes:
            losses.append(objective(**to_device(objective.batch(encoder, examples), objective.model.device)))
            losses[-1].backward()
        gradients = [parameter.grad.flatten() for parameter in objective.parameters() if parameter.grad is not None]
        samples = [gradient[:: max(1, len(gradient) // _NUMBERS_PER_PARAMETER)].float() for gradient in gradients]
        return torch.stack(losses).detach().sum(), torch.cat(samples)
    finally:
        objective.zero_grad()
