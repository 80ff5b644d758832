"""Where a process's memory goes in training, and how much is left for the pages of a pass."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch

from jdococr.errors import UserError
from jdococr.models.cost import GEMM_MULTIPLE, ModelCost, PageSize
from jdococr.models.machine import GB, Machine

# For each parameter, in fp32: the master weight, its gradient and Adam's two moments.
_OPTIMIZER_BYTES = 16
# CUDA's context, NCCL's buffers, ZeRO's buckets and the allocator's gaps; on a CPU, the rest of the system.
_RESERVED_SHARE = 0.12
# Where a norm is not one kernel, on a CPU and on the plain path, it keeps copies of its own.
_UNFUSED_NORMS = 1.45
# Each chunk rewrites the head's whole gradient, so few are quicker. A frozen head has none, and small chunks cost it
# nothing.
_LOGITS_PER_CHUNK, _SHRINK_IF_FROZEN = 1 << 28, 4
# A logit, whose place its gradient then takes, and its log-probability, all in fp32 at most.
# The stock loss keeps more copies.
_BYTES_PER_CHUNKED_LOGIT, _BYTES_PER_STOCK_LOGIT = 8, 16


def tokens_per_loss_chunk(vocabulary: int, head_trains: bool) -> int:
    tokens = _LOGITS_PER_CHUNK // vocabulary // (1 if head_trains else _SHRINK_IF_FROZEN)
    return max(1, tokens)


@dataclass(frozen=True)
class Placement:
    """How a model is spread over the processes."""

    machine: Machine
    ranks: int
    ranks_on_machine: int
    zero_stage: int
    dtype: torch.dtype
    # Of the parameters. The rest are frozen, and have no gradient or optimizer state.
    trained_share: float = 1

    @property
    def is_sharded(self) -> bool:
        """Whether the weights themselves are shared out."""
        return self.ranks > 1 and self.zero_stage == 3

    @property
    def usable_bytes(self) -> float:
        """Of one process."""
        sharers = 1 if self.machine.gpus else self.ranks_on_machine
        return self.machine.memory_bytes * (1 - _RESERVED_SHARE) / sharers

    def state_bytes(self, parameters: int) -> float:
        """The weights, gradients and optimizer state that one process holds."""
        working_copy = self.dtype.itemsize / (self.ranks if self.is_sharded else 1)
        if self.ranks == 1 and self.dtype == torch.float32:  # what trains is its own master
            working_copy *= 1 - self.trained_share
        return parameters * (working_copy + self.trained_share * _OPTIMIZER_BYTES / self.ranks)

    def checkpoint_bytes(self, parameters: int) -> float:
        """Of what trains, master weights and two moments. ZeRO-2 adds the working copy."""
        working_copy = self.dtype.itemsize if self.ranks > 1 and self.zero_stage == 2 else 0
        return parameters * self.trained_share * (12 + working_copy)

    def bytes_sent(self, parameters: int, micro_batches: float) -> float:
        """By each rank in a step, and so over each link between two machines. Every micro-batch sends its gradients.

        Stage 2 then sends the new weights once. Stage 3 gathers all weights for each forward and each backward pass.
        """
        weights = 2 * micro_batches if self.is_sharded else self.trained_share
        copies = micro_batches * self.trained_share + weights
        return copies * parameters * self.dtype.itemsize

    def require_room(self, name: str, parameters: int, pass_bytes: float = 0) -> None:
        def fits(placement: Placement) -> bool:
            return placement.state_bytes(parameters) + pass_bytes <= placement.usable_bytes

        if fits(self):
            return
        if self.ranks > 1 and fits(replace(self, zero_stage=3)):
            fix = "set train.zero_stage=3"
        elif self.machine.gpus:
            fix = "use more or larger GPUs, train.lora_rank=16, or a smaller model through model.path="
        else:
            fix = "run it on a GPU node, or try the route here with model=smolvlm or model.size=tiny"
        need = (self.state_bytes(parameters) + pass_bytes) / (1 - _RESERVED_SHARE)
        each = f" in each of {self.ranks} processes" if self.ranks > 1 else ""
        raise UserError(
            f"training {name} ({parameters / 1e9:.1f}B parameters) needs at least {need / GB:,.0f} GB{each} "
            f"and this machine has {self.machine}; {fix}"
        )


@dataclass(frozen=True)
class PassMemory:
    """What a forward and backward pass adds to the training state."""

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
        # The head is held whole once more for each of these: its gradient, ZeRO-3's gathering, and its widening.
        copies = head_trains + self.placement.is_sharded + (self.packing and vocabulary % GEMM_MULTIPLE > 0)
        head = copies * vocabulary * self.cost.text.width * itemsize
        return sum(self.activation_bytes(page, checkpointed_share) for page in pages) + logits + head

    def activation_bytes(self, page: PageSize, checkpointed_share: float) -> float:
        copies = 1 if self.packing and self.placement.machine.gpus else _UNFUSED_NORMS
        return self.cost.activations(page, checkpointed_share, self.compiled) * self.placement.dtype.itemsize * copies

    def least_checkpointing(self, pages: Sequence[PageSize]) -> float:
        """The smallest share of layers to recompute under which the pages fit; all of them if none does."""
        layers = self.cost.text.layers
        return bisect(range(layers), False, key=lambda count: self.fits(pages, count / layers)) / layers

    def fits(self, pages: Sequence[PageSize], checkpointed_share: float) -> bool:
        return self.bytes(pages, checkpointed_share) <= self.room_bytes
