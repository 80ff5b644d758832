"""Muon for the hidden weights, which learns more from each step than AdamW does, and AdamW for the rest."""

import torch
from torch import nn


class MuonWithAdamW:
    def __init__(self, network: nn.Module) -> None:
        named = dict(network.named_parameters())
        self._hidden = [p for name, p in named.items() if p.ndim > 1 and p[0].numel() >= 32 and "answer" not in name]
        rest = [p for p in named.values() if not any(p is hidden for hidden in self._hidden)]
        # Muon takes only matrices. These share their memory with the convolutions, which are stored channels last.
        self._matrices = [_as_matrix(p.data) for p in self._hidden]
        groups = [{"params": [p for p in rest if (p.ndim > 1) == d], "weight_decay": 0.05 * d} for d in (True, False)]
        self._parts = (
            torch.optim.Muon(self._matrices, weight_decay=0.05, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True),
        )
        self._network = network

    @property
    def param_groups(self) -> list[dict]:
        return [group for part in self._parts for group in part.param_groups]

    def zero_grad(self) -> None:
        self._network.zero_grad()

    def step(self) -> None:
        for matrix, weight in zip(self._matrices, self._hidden, strict=True):
            matrix.grad = None if weight.grad is None else _as_matrix(weight.grad)
        for part in self._parts:
            part.step()

    def state_dict(self) -> dict:
        return {"parts": [part.state_dict() for part in self._parts]}

    def load_state_dict(self, state: dict) -> None:
        for part, saved in zip(self._parts, state["parts"], strict=True):
            part.load_state_dict(saved)


def _as_matrix(weight: torch.Tensor) -> torch.Tensor:
    return (weight.permute(0, 2, 3, 1) if weight.ndim == 4 else weight).view(len(weight), -1)


def warm_hold_decay(fraction: float) -> float:
    """Return the share of the learning rate to use: it rises quickly, holds, and then falls in a straight line."""
    return min(fraction / 0.01, 1, 0.01 + (1 - fraction) / 0.6)
