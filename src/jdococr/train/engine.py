"""What turns passes into updates: AdamW on fp32 master weights. Here on one device; `zero` has it on several."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor
from transformers import PreTrainedModel

from jdococr.models.batches import Inputs
from jdococr.train.distributed.shards import ONE_PROCESS_FILE, Shard, Shards, adam_state, copy_shard
from jdococr.train.loss import Objective
from jdococr.train.settings import TrainSettings
from jdococr.train.trainable import learning_rates


class TrainEngine(Protocol):
    objective: Objective

    def accumulate(self, inputs: Inputs, weight: float, ends_step: bool) -> Tensor:
        """Add a pass's gradient to the step's. Returns its weighted loss, still on the device."""

    def update(self, share: float) -> float:
        """Clip and apply the step's gradient, at this share of the learning rates. Returns its norm before clipping."""

    def save(self, folder: Path) -> None: ...

    def restore(self, saved: Shards) -> None:
        """Take this process's part of the master weights and of Adam's state."""

    def weights(self, everywhere: bool = False) -> dict[str, Tensor]:
        """The model's whole state: on the first rank, or on every rank's device. Every rank must ask."""


def parameter_groups(model: PreTrainedModel, settings: TrainSettings) -> dict[tuple[float, float], list[str]]:
    """The names of what trains, by rate and weight decay. As in transformers, norms and biases do not decay."""
    groups: dict[tuple[float, float], list[str]] = {}
    parameters = dict(model.named_parameters())
    for name, rate in learning_rates(model, settings).items():
        is_matrix = len(getattr(parameters[name], "ds_shape", parameters[name].shape)) > 1
        groups.setdefault((rate, settings.weight_decay * is_matrix), []).append(name)
    return groups


def adamw(objective: Objective, tensors: dict[str, Tensor], settings: TrainSettings) -> torch.optim.AdamW:
    """Over those of the model's named `tensors` that train."""
    groups = [
        {"params": [tensors[name] for name in names], "initial_lr": rate, "weight_decay": decay}
        for (rate, decay), names in parameter_groups(objective.model, settings).items()
    ]
    return torch.optim.AdamW(groups, lr=settings.lr, fused=True)


def set_rates(groups: Iterable[dict[str, Any]], share: float) -> None:
    for group in groups:
        group["lr"] = group["initial_lr"] * share


class OneDevice:
    """At a rate of 2e-5 most updates are too small for bf16 to hold, so a bf16 model gets an fp32 twin."""

    def __init__(self, objective: Objective, settings: TrainSettings) -> None:
        self.objective, self._max_grad_norm = objective, settings.max_grad_norm
        self.masters: dict[str, Tensor] = {n: p for n, p in objective.model.named_parameters() if p.requires_grad}
        self._copies: list[tuple[Tensor, Tensor]] = []
        for name, parameter in self.masters.items():
            if parameter.dtype != torch.float32:
                self.masters[name] = master = parameter.detach().float()
                parameter.register_post_accumulate_grad_hook(partial(_hand_over_gradient, master))
                self._copies.append((parameter, master))
        self._optimizer = adamw(objective, self.masters, settings)

    def accumulate(self, inputs: Inputs, weight: float, ends_step: bool) -> Tensor:
        loss: Tensor = self.objective(**inputs) * weight
        loss.backward()
        return loss.detach()

    def update(self, share: float) -> float:
        norm = torch.nn.utils.get_total_norm([m.grad for m in self.masters.values() if m.grad is not None])
        if self._max_grad_norm:
            torch.nn.utils.clip_grads_with_norm_(self.masters.values(), self._max_grad_norm, norm)
        set_rates(self._optimizer.param_groups, share)
        self._optimizer.step()
        self._optimizer.zero_grad()
        self._refresh_copies()
        return norm.item()

    def save(self, folder: Path) -> None:
        torch.save({"masters": self.masters, "optimizer": self._optimizer.state_dict()}, folder / ONE_PROCESS_FILE)

    @torch.no_grad()
    def restore(self, saved: Shards) -> None:
        for name, master in self.masters.items():
            copy_shard(saved[name], Shard.of(master, adam_state(self._optimizer, master)))
        self._refresh_copies()

    def weights(self, everywhere: bool = False) -> dict[str, Tensor]:
        return dict(self.objective.model.state_dict())

    @torch.no_grad()
    def _refresh_copies(self) -> None:
        for parameter, master in self._copies:
            parameter.copy_(master)


def _hand_over_gradient(master: Tensor, parameter: Tensor) -> None:
    """Passes add up in fp32, and a bf16 gradient lives only for a moment."""
    assert parameter.grad is not None
    master.grad = parameter.grad.float() if master.grad is None else master.grad.add_(parameter.grad)
    parameter.grad = None
