"""Attention over a row of pages, images or windows, which never computes across two of them.

A mask over the whole row would cost the square of its length, and transformers misplaces Gemma 3's two-way image
mask in one. So the row is cut up, and each piece gets PyTorch's fused attention, which on CUDA is FlashAttention.
Neighbours of equal length go in one call, as a batch.
"""

from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, Protocol

import torch
from torch import Tensor, nn


class Attention(Protocol):
    """Decides what the tokens of a row attend to."""

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None = None) -> Tensor:
        """Takes tokens x heads x channels, and gives tokens x width."""


@dataclass
class Segments:
    """How a row is cut. It stays on the host, so that no layer has to ask the device."""

    lengths: list[int]
    causal: bool = False
    # For each segment, its `Family.two_way_blocks`. Empty if none has any.
    two_way_blocks: list[Tensor | None] = field(default_factory=list)
    _masks: dict[tuple[int, int | None], Tensor] = field(default_factory=dict)

    def runs(self) -> list[tuple[int, int]]:
        """How many segments in a row have which length."""
        if self.two_way_blocks:
            return [(1, length) for length in self.lengths]
        return [(len(list(run)), length) for length, run in groupby(self.lengths)]

    def mask(self, run: int, length: int, window: int | None, like: Tensor) -> Tensor | None:
        """What to add to a run's attention scores; None where `causal` says it all. Layers share it."""
        blocks = self.two_way_blocks[run] if self.two_way_blocks else None
        if window is not None and window >= length:
            window = None
        if blocks is None and window is None:
            return None
        if (run, window) not in self._masks:
            order = torch.arange(length, device=like.device)
            distance = order[:, None] - order
            sees = distance >= 0
            if blocks is not None:
                blocks = blocks.to(like.device, non_blocking=True)
                sees |= (blocks[:, None] == blocks) & (blocks > 0)
            if window is not None:
                sees &= distance < window
            self._masks[run, window] = like.new_zeros(length, length).masked_fill_(~sees, -torch.inf)
        return self._masks[run, window]

    @torch.compiler.disable
    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None = None) -> Tensor:
        runs = self.runs()
        sizes = [count * length for count, length in runs]
        pieces = zip(
            *(states.split(sizes) if len(runs) > 1 else [states] for states in (query, key, value)), strict=True
        )
        outputs = []
        for run, ((count, length), piece) in enumerate(zip(runs, pieces, strict=True)):
            queries, keys, values = (states.unflatten(0, (count, length)).transpose(1, 2) for states in piece)
            mask, sharers = self.mask(run, length, window, query), query.size(1) // key.size(1)
            if sharers > 1 and (mask is not None or (query.is_cuda and query.dtype == torch.float32)):
                # The fused kernel that takes a mask, or fp32, does not take shared key heads.
                keys, values, sharers = keys.repeat_interleave(sharers, 1), values.repeat_interleave(sharers, 1), 1
            causal = self.causal and mask is None
            output = nn.functional.scaled_dot_product_attention(
                queries, keys, values, mask, is_causal=causal, scale=scale, enable_gqa=sharers > 1
            )
            outputs.append(output.transpose(1, 2).reshape(count * length, -1))
        return torch.cat(outputs) if len(outputs) > 1 else outputs[0]


def rotate(states: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Rotary positions for tokens x heads x channels, in a third of the memory traffic of the usual formula."""
    rotated: Tensor = _Rotation.apply(states, cos[:, None], sin[:, None])
    return rotated


class _Rotation(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, states: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        context.save_for_backward(cos, sin)
        return _turn(states, cos, sin, 1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        cos, sin = context.saved_tensors
        return _turn(gradient, cos, sin, -1), None, None


def _turn(states: Tensor, cos: Tensor, sin: Tensor, direction: int) -> Tensor:
    half = states.size(-1) // 2
    turned = states * cos
    turned[..., :half].addcmul_(states[..., half:], sin[..., :half], value=-direction)
    turned[..., half:].addcmul_(states[..., :half], sin[..., half:], value=direction)
    return turned.to(states.dtype)


def avoid_cudnn() -> None:
    """cuDNN's attention builds a plan, for up to a second, for every new length; and every page has a new one."""
    torch.backends.cuda.enable_cudnn_sdp(False)
