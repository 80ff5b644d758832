"""Attention over a packed row of pages, images or windows, which never attends from one of them to another.

A mask over the whole row would cost the square of its length, and transformers misplaces Gemma 3's bidirectional image
mask in a packed row. In bf16 on a GPU, FlashAttention takes the whole row and the offsets of its segments. Elsewhere
each segment gets PyTorch's fused attention, and neighbours of equal length go in one call, as a batch.
"""

from contextlib import nullcontext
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
        """Take tokens x heads x channels, and return tokens x width."""


@dataclass
class Segments:
    """The segments of a packed row. They stay on the host, so that no layer has to wait for the device."""

    lengths: list[int]
    causal: bool = False
    # This has `Family.bidirectional_blocks` for each segment. It is empty if no segment has any.
    bidirectional_blocks: list[Tensor | None] = field(default_factory=list)
    # cuDNN has a plan for these lengths. A segment of such a length gets its own call to cuDNN.
    planned: frozenset[int] = frozenset()
    _masks: dict[tuple[int, int | None], Tensor] = field(default_factory=dict)
    _on_device: list[Tensor] = field(default_factory=list)

    def extended(self, count: int) -> "Segments":
        """Return a copy whose last segment has `count` more tokens. If it is causal, no real token sees them."""
        blocks = list(self.bidirectional_blocks)
        if blocks and blocks[-1] is not None:
            blocks[-1] = nn.functional.pad(blocks[-1], (0, count))
        return Segments([*self.lengths[:-1], self.lengths[-1] + count], self.causal, blocks)

    def runs(self) -> list[tuple[int, int]]:
        """Return the count and the length of each run of neighbouring segments that can share a call."""
        if self.bidirectional_blocks or not self.planned.isdisjoint(self.lengths):
            return [(1, length) for length in self.lengths]
        return [(len(list(run)), length) for length, run in groupby(self.lengths)]

    def mask(self, run: int, length: int, window: int | None, like: Tensor) -> Tensor | None:
        """Return a run's additive attention mask, or None if `causal` is enough. Masks are cached across layers."""
        blocks = self.bidirectional_blocks[run] if self.bidirectional_blocks else None
        if window is not None and window >= length:
            window = None
        if blocks is None and window is None:
            return None
        if (run, window) not in self._masks:
            order = torch.arange(length, device=like.device)
            distance = order[:, None] - order
            allowed = distance >= 0
            if blocks is not None:
                blocks = blocks.to(like.device, non_blocking=True)
                allowed |= (blocks[:, None] == blocks) & (blocks > 0)
            if window is not None:
                allowed &= distance < window
            self._masks[run, window] = like.new_zeros(length, length).masked_fill_(~allowed, -torch.inf)
        return self._masks[run, window]

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None = None) -> Tensor:
        use_flash = self.planned.isdisjoint(self.lengths) and has_flash(query)
        return (self._attend_with_flash if use_flash else self._attend_by_run)(query, key, value, scale, window)

    def _attend_with_flash(self, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None) -> Tensor:
        """Run FlashAttention. Bidirectional blocks take a second call, where each sees its page up to its own end."""
        self._on_device = self._on_device or [
            indices.to(query.device, non_blocking=True) for indices in self._offsets()
        ]
        starts, *blocks = self._on_device
        max_length = max(self.lengths)
        attended = flash_varlen(query, key, value, starts, starts, max_length, scale, self.causal, window)
        if blocks:
            rows, seen, row_starts, seen_starts = blocks
            states = query.index_select(0, rows), key.index_select(0, seen), value.index_select(0, seen)
            in_blocks = flash_varlen(*states, row_starts, seen_starts, max_length, scale, False, window)
            attended = attended.index_copy(0, rows, in_blocks)
        return attended.flatten(1)

    def _offsets(self) -> list[Tensor]:
        """Return the segments' offsets, then any bidirectional blocks' query and key indices, and their offsets."""
        starts = [0, *accumulate(self.lengths)]
        rows, seen = [], []
        for start, blocks in zip(starts, self.bidirectional_blocks, strict=False):
            if blocks is None:
                continue
            for number in range(1, int(blocks.max()) + 1):
                rows.append(start + torch.nonzero(blocks == number)[:, 0])
                seen.append(torch.arange(start, int(rows[-1][-1]) + 1))
        cuts = [starts, *([0, *accumulate(map(len, parts))] for parts in (rows, seen))]
        of_segments, *of_blocks = (torch.tensor(indices, dtype=torch.int32) for indices in cuts)
        return [of_segments, torch.cat(rows), torch.cat(seen), *of_blocks] if rows else [of_segments]

    def _attend_by_run(self, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None) -> Tensor:
        runs = self.runs()
        sizes = [count * length for count, length in runs]
        splits = (states.split(sizes) if len(runs) > 1 else [states] for states in (query, key, value))
        outputs = []
        for run, ((count, length), *piece) in enumerate(zip(runs, *splits, strict=True)):
            queries, keys, values = (states.unflatten(0, (count, length)).transpose(1, 2) for states in piece)
            mask, groups = self.mask(run, length, window, query), query.size(1) // key.size(1)
            if groups > 1 and (mask is not None or (query.is_cuda and query.dtype == torch.float32)):
                # The fused kernel that takes a mask, or fp32, does not take shared key heads.
                keys, values, groups = keys.repeat_interleave(groups, 1), values.repeat_interleave(groups, 1), 1
            causal = self.causal and mask is None
            with prefer_cudnn() if length in self.planned else nullcontext():
                output = nn.functional.scaled_dot_product_attention(
                    queries, keys, values, mask, is_causal=causal, scale=scale, enable_gqa=groups > 1
                )
            outputs.append(output.transpose(1, 2).reshape(count * length, -1))
        return torch.cat(outputs) if len(outputs) > 1 else outputs[0]


def has_flash(query: Tensor) -> bool:
    """Return whether FlashAttention takes this tensor of tokens x heads x channels."""
    if not query.is_cuda:
        return False
    heads, cuda = query.transpose(0, 1)[None], torch.backends.cuda
    fits = cuda.can_use_flash_attention(cuda.SDPAParams(heads, heads, heads, None, 0.0, False, False))
    return fits and query.size(2) % 8 == 0


def rotate(states: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Apply rotary positions to tokens x heads x channels, with a third of the usual formula's memory traffic."""
    if torch.compiler.is_compiling():  # the compiler makes one kernel of the usual formula
        first, second = states.chunk(2, -1)
        return (states * cos[:, None] + torch.cat([-second, first], -1) * sin[:, None]).to(states.dtype)
    return _Rotation.apply(states, cos[:, None], sin[:, None])


class _Rotation(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, states: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        context.save_for_backward(cos, sin)
        return _rotate(states, cos, sin, 1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        cos, sin = context.saved_tensors
        return _rotate(gradient, cos, sin, -1), None, None


def _rotate(states: Tensor, cos: Tensor, sin: Tensor, direction: int) -> Tensor:
    half = states.size(-1) // 2
    rotated = states * cos
    rotated[..., :half].addcmul_(states[..., half:], sin[..., :half], value=-direction)
    rotated[..., half:].addcmul_(states[..., :half], sin[..., half:], value=direction)
    return rotated.to(states.dtype)


def avoid_cudnn() -> None:
    """Turn off cuDNN's attention. It takes 85 ms or more to plan for each new length, and every page has a new one."""
    torch.backends.cuda.enable_cudnn_sdp(False)


def prefer_cudnn() -> Any:
    """Return a context, or decorator, that prefers cuDNN. With a plan, it takes 0.62 of the time on an H100."""
    others = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    return sdpa_kernel([SDPBackend.CUDNN_ATTENTION, *others], set_priority=True)
