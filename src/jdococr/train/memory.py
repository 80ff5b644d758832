"""Where a process's memory goes in training, and how much is left for a micro-batch."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch

from jdococr.errors import UserError
from jdococr.models.cost import GEMM_MULTIPLE, ModelCost, PageSize
from jdococr.models.machine import GB, Machine

# Each parameter has four fp32 numbers: the master weight, its gradient and Adam's two moments.
_OPTIMIZER_BYTES = 16
# This is left for CUDA's context, NCCL's buffers, ZeRO's buckets and fragmentation, or on a CPU for the system.
_RESERVED_SHARE = 0.12
# Activations grow by this factor on a CPU and on the plain path, where a norm is not fused and saves its own copies.
_UNFUSED_NORMS = 1.45
# Each chunk rewrites the head's whole gradient, so large chunks are quicker. A frozen head can use small ones for free.
_LOGITS_PER_CHUNK, _SHRINK_IF_FROZEN = 1 << 28, 4
# The chunked loss holds a logit, or later its gradient, and a log-probability, in fp32 at most. The stock loss holds
# more.
_BYTES_PER_CHUNKED_LOGIT, _BYTES_PER_STOCK_LOGIT = 8, 16


def tokens_per_loss_chunk(vocabulary: int, head_trains: bool) -> int:
    return max(1, _LOGITS_PER_CHUNK // vocabulary // (1 if head_trains else _SHRINK_IF_FROZEN))


@dataclass(frozen=True)
class Placement:
    """How a model is spread over the processes."""

    machine: Machine
    ranks: int
    local_ranks: int
    zero_stage: int
    dtype: torch.dtype
    # This share of the parameters trains. The rest are frozen, and have no gradient or optimizer state.
    trained_share: float = 1

    @property
    def is_sharded(self) -> bool:
        """Whether the weights themselves are sharded, as under ZeRO-3."""
        return self.ranks > 1 and self.zero_stage == 3

    @property
    def usable_bytes(self) -> float:
        """The memory that one process may use."""
        processes = 1 if self.machine.gpus else self.local_ranks
        return self.machine.memory_bytes * (1 - _RESERVED_SHARE) / processes

    def state_bytes(self, parameters: int) -> float:
        """Return the size of the weights, gradients and optimizer state that one process holds."""
        working_copy = self.dtype.itemsize / (self.ranks if self.is_sharded else 1)
        if self.ranks == 1 and self.dtype == torch.float32:  # a trainable fp32 weight is its own master
            working_copy *= 1 - self.trained_share
        return parameters * (working_copy + self.trained_share * _OPTIMIZER_BYTES / self.ranks)

    def checkpoint_bytes(self, parameters: int) -> float:
        """Return the size of the trainable master weights and their two moments. ZeRO-2 also saves the working copy."""
        working_copy = self.dtype.itemsize if self.ranks > 1 and self.zero_stage == 2 else 0
        return parameters * self.trained_share * (12 + working_copy)

    def bytes_sent(self, parameters: int, micro_batches: float) -> tuple[float, float]:
        """Return the bytes of gradients and of weights that each rank, and so each link, sends in a step.

        Every micro-batch sends its gradients. Stage 2 sends the weights once, and stage 3 twice for each micro-batch.
        """
        model_bytes = parameters * self.dtype.itemsize
        weight_copies = 2 * micro_batches if self.is_sharded else self.trained_share
        return micro_batches * self.trained_share * model_bytes, weight_copies * model_bytes

    def require_room(self, name: str, parameters: int, batch_bytes: float = 0) -> None:
        def fits(placement: Placement) -> bool:
            return placement.state_bytes(parameters) + batch_bytes <= placement.usable_bytes

        if fits(self):
            return
        if self.ranks > 1 and fits(replace(self, zero_stage=3)):
            fix = "set train.zero_stage=3"
        elif self.machine.gpus:
            fix = "use more or larger GPUs, train.lora_rank=16, or a smaller model through model.path="
        else:
            fix = "run it on a GPU node, or try the route here with model=smolvlm or model.size=tiny"
        need = (self.state_bytes(parameters) + batch_bytes) / (1 - _RESERVED_SHARE)
        each = f" in each of {self.ranks} processes" if self.ranks > 1 else ""
        raise UserError(
            f"training {name} ({parameters / 1e9:.1f}B parameters) needs at least {need / GB:,.0f} GB{each} "
            f"and this machine has {self.machine}; {fix}"
        )


@dataclass(frozen=True)
class MicroBatchMemory:
    """The memory that a micro-batch needs in addition to the training state."""

    placement: Placement
    cost: ModelCost
    packing: bool
    compiled: bool = False

    @property
    def room_bytes(self) -> float:
        return self.placement.usable_bytes - self.placement.state_bytes(self.cost.parameters)

    def bytes(self, pages: Sequence[PageSize], checkpointed_share: float) -> float:
        itemsize, vocabulary = self.placement.dtype.itemsize, self.cost.vocabulary
        head_trains = self.cost.head_trains
        if self.packing:
            chunk = min(sum(page.label_tokens for page in pages), tokens_per_loss_chunk(vocabulary, head_trains))
            logits = chunk * vocabulary * _BYTES_PER_CHUNKED_LOGIT
        else:
            longest = max(page.tokens for page in pages)
            pages = [replace(page, tokens=longest) for page in pages]
            logits = len(pages) * longest * vocabulary * _BYTES_PER_STOCK_LOGIT
        # Each of these takes one more copy of the head: its gradient, ZeRO-3's gathering, and padding the vocabulary.
        copies = head_trains + self.placement.is_sharded + (self.packing and vocabulary % GEMM_MULTIPLE > 0)
        head = copies * vocabulary * self.cost.text.width * itemsize
        return sum(self.activation_bytes(page, checkpointed_share) for page in pages) + logits + head

    def activation_bytes(self, page: PageSize, checkpointed_share: float) -> float:
        copies = 1 if self.packing and self.placement.machine.gpus else _UNFUSED_NORMS
        return self.cost.activations(page, checkpointed_share, self.compiled) * self.placement.dtype.itemsize * copies

    def min_checkpointing(self, pages: Sequence[PageSize]) -> float:
        """Return the smallest share of layers that need activation checkpointing for the pages to fit, or else 1."""
        layers = self.cost.text.layers
        return bisect(range(layers), False, key=lambda count: self.fits(pages, count / layers)) / layers

    def fits(self, pages: Sequence[PageSize], checkpointed_share: float) -> bool:
        return self.bytes(pages, checkpointed_share) <= self.room_bytes
