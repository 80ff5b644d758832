"""The engine for gradient accumulation, gradient clipping and AdamW. `distributed.zero` has the multi-GPU one."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor
from transformers import PreTrainedModel

from jdococr.internals.deepspeed.state import full_shape
from jdococr.models.batches import Inputs
from jdococr.train.distributed.shards import ONE_PROCESS_FILE, Shards, restore_from
from jdococr.train.loss import Objective
from jdococr.train.settings import TrainSettings
from jdococr.train.trainable import learning_rates


class TrainEngine(Protocol):
    objective: Objective

    def accumulate(self, inputs: Inputs, weight: float, ends_step: bool) -> Tensor:
        """Add a micro-batch's gradient to the step's, and return its weighted loss, still on the device."""

    def update(self, lr_scale: float) -> float:
        """Clip and apply the step's gradient, with the learning rates scaled. Return its norm before clipping."""

    def save(self, folder: Path) -> None: ...

    def restore(self, saved: Shards) -> None:
        """Load this process's part of the master weights and of Adam's state."""

    def weights(self, everywhere: bool = False) -> dict[str, Tensor]:
        """Return the whole state dict on the first rank, or on every rank's device. Every rank must call this."""


def parameter_groups(model: PreTrainedModel, settings: TrainSettings) -> dict[tuple[float, float], list[str]]:
    """Group the trainable names by rate and weight decay. As in transformers, norms and biases do not decay."""
    groups: dict[tuple[float, float], list[str]] = {}
    parameters = dict(model.named_parameters())
    for name, rate in learning_rates(model, settings).items():
        is_matrix = len(full_shape(parameters[name])) > 1
        groups.setdefault((rate, settings.weight_decay * is_matrix), []).append(name)
    return groups


def adamw(objective: Objective, tensors: dict[str, Tensor], settings: TrainSettings) -> torch.optim.AdamW:
    """Return AdamW over the trainable ones among `tensors`, which have the names of the model's parameters."""
    groups = [
        {"params": [tensors[name] for name in names], "initial_lr": rate, "weight_decay": decay}
        for (rate, decay), names in parameter_groups(objective.model, settings).items()
    ]
    return torch.optim.AdamW(groups, lr=settings.lr, fused=True)


def set_rates(groups: Iterable[dict[str, Any]], lr_scale: float) -> None:
    for group in groups:
        group["lr"] = group["initial_lr"] * lr_scale


class SingleDeviceEngine:
    """Trains on one device. A bf16 model gets fp32 master weights, because bf16 rounds away most updates at 2e-5."""

    def __init__(self, objective: Objective, settings: TrainSettings) -> None:
        self.objective, self._max_grad_norm = objective, settings.max_grad_norm
        self.masters: dict[str, Tensor] = {n: p for n, p in objective.model.named_parameters() if p.requires_grad}
        self._copies: list[tuple[Tensor, Tensor]] = []
        for name, parameter in self.masters.items():
            if parameter.dtype != torch.float32:
                self.masters[name] = master = parameter.detach().float()
                parameter.register_post_accumulate_grad_hook(partial(_accumulate_in_master, master))
                self._copies.append((parameter, master))
        self._optimizer = adamw(objective, self.masters, settings)

    def accumulate(self, inputs: Inputs, weight: float, ends_step: bool) -> Tensor:
        loss: Tensor = self.objective(**inputs) * weight
        loss.backward()
        return loss.detach()

    def update(self, lr_scale: float) -> float:
        norm = torch.nn.utils.get_total_norm([m.grad for m in self.masters.values() if m.grad is not None])
        if self._max_grad_norm:
            torch.nn.utils.clip_grads_with_norm_(self.masters.values(), self._max_grad_norm, norm)
        set_rates(self._optimizer.param_groups, lr_scale)
        self._optimizer.step()
        self._optimizer.zero_grad()
        self._refresh_copies()
        return norm.item()

    def save(self, folder: Path) -> None:
        torch.save({"masters": self.masters, "optimizer": self._optimizer.state_dict()}, folder / ONE_PROCESS_FILE)

    @torch.no_grad()
    def restore(self, saved: Shards) -> None:
        for name, master in self.masters.items():
            restore_from(saved[name], self._optimizer, master)
        self._refresh_copies()

    def weights(self, everywhere: bool = False) -> dict[str, Tensor]:
        return dict(self.objective.model.state_dict())

    @torch.no_grad()
    def _refresh_copies(self) -> None:
        for parameter, master in self._copies:
            parameter.copy_(master)


def _accumulate_in_master(master: Tensor, parameter: Tensor) -> None:
    """Add the gradient to the master's in fp32, and free the bf16 one at once."""
    assert parameter.grad is not None
    master.grad = parameter.grad.float() if master.grad is None else master.grad.add_(parameter.grad)
    parameter.grad = None
