"""How ZeRO-2 moves gradients and weights between ranks.

DeepSpeed still decides which rank owns what, and takes the optimizer step. By itself it copies every gradient into a
bucket and all-reduces that, although only the owner needs the sum, and its all-gather of the new weights leaves the
GPUs idle. This subclass replaces those two collectives.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from itertools import groupby, islice
from typing import Any
from unittest import mock

import torch
import torch.distributed as dist
from deepspeed.runtime.zero import stage_1_and_2
from torch import Tensor, nn

# Weights that belong to no layer have this index. They are sent first, and the forward pass waits for them.
_FIRST = -1
# A gradient under this share of a bucket is not worth a message of its own, so it goes into DeepSpeed's bucket.
_SMALL_SHARE = 1 / 256


class LeanZero2(stage_1_and_2.DeepSpeedZeroOptimizer):
    # Each broadcast has the index of the layer that needs it, the weights that it carries, and the rank that owns them.
    broadcasts: list[tuple[int, Tensor, int]]
    _pending: dict[int, list[Any]]
    # Each pending reduction has its handle, its gradient and, on the owner, the fp32 sum over the step's micro-batches.
    _reductions: deque[tuple[Any, Tensor, Tensor | None]]
    # This checksum of the order in which gradients were sent must be the same on every rank.
    gradient_order = 0

    @classmethod
    def take_over(cls, zero: Any, model: nn.Module, layers: list[nn.Module]) -> None:
        """Turn DeepSpeed's optimizer into a `LeanZero2`. `layers` are in the order that the forward pass runs them."""
        layer_of = {parameter: index for index, layer in enumerate(layers) for parameter in layer.parameters()}
        # A weight that is tied to another may be needed before its own module runs.
        uses = Counter(parameter for _, parameter in model.named_parameters(remove_duplicate=False))
        layer_of |= {parameter: _FIRST for parameter, count in uses.items() if count > 1}
        zero.__class__ = cls
        zero.broadcasts = sorted(zero._ranges(layer_of), key=lambda broadcast: broadcast[0])
        zero._pending, zero._reductions = defaultdict(list), deque()
        for index, layer in enumerate(layers):
            layer.register_forward_pre_hook(lambda *_, index=index: zero.wait_for_weights(index))

    def step(self, closure: None = None) -> None:
        with mock.patch.object(stage_1_and_2, "all_gather_dp_groups", self._send_weights):
            super().step()

    def wait_for_weights(self, index: int | None = None) -> None:
        """Wait for the new weights of one layer, or of all. On a GPU only the stream waits, and the host goes on."""
        for due in list(self._pending) if index is None else [index]:
            for broadcast in self._pending.pop(due, ()):
                broadcast.wait()

    def reduce_ready_partitions_and_remove_grads(self, param: Tensor, group: int) -> None:
        """Sum a gradient on the ranks that own it, in place, while the backward pass goes on."""
        param_id = self.get_param_id(param)
        if param.grad is not None:
            self.gradient_order = hash((self.gradient_order, param_id))
        if param.grad is None or param.numel() < _SMALL_SHARE * self.reduce_bucket_size:
            super().reduce_ready_partitions_and_remove_grads(param, group)
            return
        gradient, param.grad = param.grad.reshape(-1), None
        owners = sorted(self.param_to_partition_ids[group][param_id])
        starts = [int(self.grad_start_offset[group][owner][param_id]) for owner in owners[1:]]
        for owner, part in zip(owners, gradient.tensor_split(starts), strict=True):
            total = self._get_compact_grad_partition_slice(group, owner, param_id, len(part))
            self._reductions.append((dist.reduce(part, owner, async_op=True), part, total))
        self._finish_reductions(self.reduce_bucket_size)

    def independent_gradient_partition_epilogue(self) -> None:
        self._finish_reductions(0)
        super().independent_gradient_partition_epilogue()

    def _finish_reductions(self, max_pending: int) -> None:
        """Finish the oldest while `max_pending` elements follow it, so gradients do not pile up on a slow network."""
        while self._reductions and sum(len(part) for _, part, _ in islice(self._reductions, 1, None)) >= max_pending:
            reduction, part, total = self._reductions.popleft()
            reduction.wait()
            if total is not None:
                (total.add_ if self.micro_step_id else total.copy_)(part)

    def _use_compact_grad_partition_buffer(self, group_idx: int) -> bool:
        """Accumulate gradients in one flat fp32 buffer, which DeepSpeed itself does only for a model in bf16."""
        return True

    def get_grad_norm_direct(self, gradients: list[Tensor], params: list[Tensor], **groups: Any) -> Tensor:
        """Return the gradient norm without DeepSpeed's copy of each gradient in fp64."""
        return super().get_grad_norm_direct([torch.nn.utils.get_total_norm(gradients)], params[:1], **groups)

    def unscale_and_clip_grads(self, gradients: list[Tensor], norm: Tensor) -> None:
        """Leave gradient clipping to fused AdamW, which divides by `grad_scale` as it reads the gradient."""
        if self.clip_grad:
            self.optimizer.grad_scale = ((norm + 1e-6) / self.clip_grad).clamp(min=1).float()

    def _update_model_bit16_weights(self, group_index: int) -> None:
        """Do nothing, because the parameters are still views of the buffer that the broadcasts fill."""

    def _send_weights(self, **_: Any) -> None:
        """Start the broadcasts in the order that the forward pass needs them, so that most run while it computes."""
        for index, weights, owner in self.broadcasts:
            self._pending[index].append(dist.broadcast(weights, owner, async_op=True))
        self.wait_for_weights(_FIRST)

    def _ranges(self, layer_of: dict[Any, int]) -> Iterator[tuple[int, Tensor, int]]:
        """Split the flat buffers wherever the layer or the owner changes."""
        for group, flat in enumerate(self.bit16_groups_flat):
            size = self.partition_size[group]
            placed = zip(self.round_robin_bit16_groups[group], self.round_robin_bit16_offsets[group], strict=True)
            for index, run in groupby(placed, lambda pair: layer_of.get(pair[0], _FIRST)):
                spans = [(offset, offset + parameter.numel()) for parameter, offset in run]
                start, end = spans[0][0], spans[-1][1]
                for owner in range(start // size, -(-end // size)):
                    yield index, flat.detach()[max(start, owner * size) : min(end, (owner + 1) * size)], owner
