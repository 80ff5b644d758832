"""Attention over a row of pages, images or windows, which never computes across two of them.

A mask over the whole row would cost the square of its length, and transformers misplaces Gemma 3's two-way image
mask in one. In bf16 on a GPU, FlashAttention takes the whole row and the places where it is cut. Elsewhere each piece
gets PyTorch's fused attention, and neighbours of equal length go in one call, as a batch.
"""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from jdococr.internals.torch import flash_varlen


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
    # The lengths for which cuDNN has a plan. A segment of such a length gets a call of its own to cuDNN.
    planned: frozenset[int] = frozenset()
    _masks: dict[tuple[int, int | None], Tensor] = field(default_factory=dict)
    _on_device: list[Tensor] = field(default_factory=list)

    def extended(self, count: int) -> "Segments":
        """With so many more tokens at the end of the last segment. If it is causal, no real token sees them."""
        blocks = list(self.two_way_blocks)
        if blocks and blocks[-1] is not None:
            blocks[-1] = nn.functional.pad(blocks[-1], (0, count))
        return Segments([*self.lengths[:-1], self.lengths[-1] + count], self.causal, blocks)

    def runs(self) -> list[tuple[int, int]]:
        """How many segments in a row have which length."""
        if self.two_way_blocks or not self.planned.isdisjoint(self.lengths):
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

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None = None) -> Tensor:
        at_once = self.planned.isdisjoint(self.lengths) and has_flash(query)
        return (self._attend_at_once if at_once else self._attend_by_run)(query, key, value, scale, window)

    def _attend_at_once(self, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None) -> Tensor:
        """A two-way block takes a second call, in which its tokens see their page up to the end of the block."""
        self._on_device = self._on_device or [places.to(query.device, non_blocking=True) for places in self._places()]
        starts, *blocks = self._on_device
        longest = max(self.lengths)
        attended = flash_varlen(query, key, value, starts, starts, longest, scale, self.causal, window)
        if blocks:
            rows, seen, row_starts, seen_starts = blocks
            states = query.index_select(0, rows), key.index_select(0, seen), value.index_select(0, seen)
            both_ways = flash_varlen(*states, row_starts, seen_starts, longest, scale, False, window)
            attended = attended.index_copy(0, rows, both_ways)
        return attended.flatten(1)

    def _places(self) -> list[Tensor]:
        """Where each segment starts. Then, of the two-way blocks, their rows, what they see, and where those start."""
        starts = [0, *accumulate(self.lengths)]
        rows, seen = [], []
        for start, blocks in zip(starts, self.two_way_blocks, strict=False):
            if blocks is None:
                continue
            for number in range(1, int(blocks.max()) + 1):
                rows.append(start + torch.nonzero(blocks == number)[:, 0])
                seen.append(torch.arange(start, int(rows[-1][-1]) + 1))
        cuts = [starts, *([0, *accumulate(map(len, parts))] for parts in (rows, seen))]
        own, *of_blocks = (torch.tensor(places, dtype=torch.int32) for places in cuts)
        return [own, torch.cat(rows), torch.cat(seen), *of_blocks] if rows else [own]

    def _attend_by_run(self, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None) -> Tensor:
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
            with prefer_cudnn() if length in self.planned else nullcontext():
                output = nn.functional.scaled_dot_product_attention(
                    queries, keys, values, mask, is_causal=causal, scale=scale, enable_gqa=sharers > 1
                )
            outputs.append(output.transpose(1, 2).reshape(count * length, -1))
        return torch.cat(outputs) if len(outputs) > 1 else outputs[0]


def has_flash(query: Tensor) -> bool:
    """Whether FlashAttention takes such tokens x heads x channels."""
    if not query.is_cuda:
        return False
    heads, cuda = query.transpose(0, 1)[None], torch.backends.cuda
    fits = cuda.can_use_flash_attention(cuda.SDPAParams(heads, heads, heads, None, 0.0, False, False))
    return fits and query.size(2) % 8 == 0


def rotate(states: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Rotary positions for tokens x heads x channels, in a third of the memory traffic of the usual formula."""
    if torch.compiler.is_compiling():  # the compiler makes one kernel of the usual formula
        first, second = states.chunk(2, -1)
        return (states * cos[:, None] + torch.cat([-second, first], -1) * sin[:, None]).to(states.dtype)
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
    """cuDNN's attention builds a plan, for 85 ms or more, for every new length; and every page has a new one."""
    torch.backends.cuda.enable_cudnn_sdp(False)


def prefer_cudnn() -> AbstractContextManager:
    """For shapes that come often enough to repay their plan. On an H100 cuDNN then takes 0.62 of the time."""
    others = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    return sdpa_kernel([SDPBackend.CUDNN_ATTENTION, *others], set_priority=True)
