"""How ZeRO-2 moves gradients and weights between ranks.

DeepSpeed still decides who owns what, and takes the optimizer step. Left to itself it copies every gradient into a
bucket and all-reduces that, although only the owner needs the sum, and its all-gather of the new weights leaves the
GPUs idle. This subclass replaces those two, which is why pyproject.toml names one minor version of DeepSpeed.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import groupby, islice
from typing import Any
from unittest import mock

import torch
import torch.distributed as dist
from deepspeed.runtime.zero import stage_1_and_2
from torch import Tensor
from transformers import PreTrainedModel

from jdococr.models.cost import tower_layers

# The turn of the weights that belong to no layer. They are sent first, and the forward pass starts once they are there.
_FIRST = -1
# A gradient that is smaller than this share of a bucket is not worth a message of its own, and goes DeepSpeed's way.
_SMALL_SHARE = 1 / 256


class LeanZero2(stage_1_and_2.DeepSpeedZeroOptimizer):
    # Each broadcast's turn, the weights that it carries, and the rank that owns them.
    _broadcasts: list[tuple[int, Tensor, int]]
    _under_way: dict[int, list[Any]]
    # Each reduction that is under way, its gradient, and on the owner the fp32 sum over the step's micro-batches.
    _reductions: deque[tuple[Any, Tensor, Tensor | None]]
    # A checksum of the order in which gradients have been sent. It has to be the same on every rank.
    order = 0

    @classmethod
    def take_over(cls, zero: Any, model: PreTrainedModel) -> None:
        """Make the optimizer that DeepSpeed has built one of these."""
        text, vision = tower_layers(model)
        modules = [*vision, *text, model.get_output_embeddings()]
        turns = {parameter: turn for turn, module in enumerate(modules) for parameter in module.parameters()}
        # A weight that is tied to another may be needed before its own module runs.
        seen = set()
        for _, parameter in model.named_parameters(remove_duplicate=False):
            if parameter in seen:
                turns.pop(parameter, None)
            seen.add(parameter)
        zero.__class__ = cls
        zero._broadcasts = sorted(zero._stretches(turns), key=lambda broadcast: broadcast[0])
        zero._under_way, zero._reductions = defaultdict(list), deque()
        for turn, module in enumerate(modules):
            module.register_forward_pre_hook(lambda *_, turn=turn: zero.await_weights(turn))

    def step(self, closure: None = None) -> None:
        with mock.patch.object(stage_1_and_2, "all_gather_dp_groups", self._send_weights):
            super().step()

    def await_weights(self, turn: int | None = None) -> None:
        """Wait for the new weights of one module, or of all. On a GPU its stream waits, and the host goes on."""
        for due in list(self._under_way) if turn is None else [turn]:
            for broadcast in self._under_way.pop(due, ()):
                broadcast.wait()

    def reduce_ready_partitions_and_remove_grads(self, param: Tensor, group: int) -> None:
        """Sum a gradient on the ranks that own it, in place, while the backward pass goes on."""
        number = self.get_param_id(param)
        if param.grad is not None:
            self.order = hash((self.order, number))
        if param.grad is None or param.numel() < _SMALL_SHARE * self.reduce_bucket_size:
            super().reduce_ready_partitions_and_remove_grads(param, group)
            return
        gradient, param.grad = param.grad.reshape(-1), None
        owners = sorted(self.param_to_partition_ids[group][number])
        starts = [int(self.grad_start_offset[group][owner][number]) for owner in owners[1:]]
        for owner, part in zip(owners, gradient.tensor_split(starts), strict=True):
            total = self._get_compact_grad_partition_slice(group, owner, number, len(part))
            self._reductions.append((dist.reduce(part, owner, async_op=True), part, total))
        self._finish_reductions(self.reduce_bucket_size)

    def independent_gradient_partition_epilogue(self) -> None:
        self._finish_reductions(0)
        super().independent_gradient_partition_epilogue()

    def _finish_reductions(self, numbers_left: int) -> None:
        """Wait for the oldest while enough others follow it, so that gradients do not pile up on a slow network."""
        while self._reductions and sum(len(part) for _, part, _ in islice(self._reductions, 1, None)) >= numbers_left:
            reduction, part, total = self._reductions.popleft()
            reduction.wait()
            if total is not None:
                (total.add_ if self.micro_step_id else total.copy_)(part)

    def _use_compact_grad_partition_buffer(self, group_idx: int) -> bool:
        """Gradients add up in one flat fp32 buffer, which DeepSpeed itself has only for a model in bf16."""
        return True

    def get_grad_norm_direct(self, gradients: list[Tensor], params: list[Tensor], **groups: Any) -> Tensor:
        """DeepSpeed would first copy each gradient into fp64."""
        norm: Tensor = super().get_grad_norm_direct([torch.nn.utils.get_total_norm(gradients)], params[:1], **groups)
        return norm

    def unscale_and_clip_grads(self, gradients: list[Tensor], norm: Tensor) -> None:
        """Fused AdamW divides by `grad_scale` as it reads the gradient, which saves going through it once more."""
        if self.clip_grad:
            self.optimizer.grad_scale = ((norm + 1e-6) / self.clip_grad).clamp(min=1).float()

    def _update_model_bit16_weights(self, group_index: int) -> None:
        """The parameters are still views of the buffer that the broadcasts fill."""

    def _send_weights(self, **_: Any) -> None:
        """Start the broadcasts in the order that the forward pass needs them, so that most run while it computes."""
        for turn, weights, owner in self._broadcasts:
            self._under_way[turn].append(dist.broadcast(weights, owner, async_op=True))
        self.await_weights(_FIRST)

    def _stretches(self, turns: dict[Any, int]) -> Iterator[tuple[int, Tensor, int]]:
        """Cut the flat buffers wherever the turn or the owner changes."""
        for group, flat in enumerate(self.bit16_groups_flat):
            size = self.partition_size[group]
            placed = zip(self.round_robin_bit16_groups[group], self.round_robin_bit16_offsets[group], strict=True)
            for turn, run in groupby(placed, lambda pair: turns.get(pair[0], _FIRST)):
                spans = [(offset, offset + parameter.numel()) for parameter, offset in run]
                start, end = spans[0][0], spans[-1][1]
                for owner in range(start // size, -(-end // size)):
                    yield turn, flat.detach()[max(start, owner * size) : min(end, (owner + 1) * size)], owner
