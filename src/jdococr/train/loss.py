"""The loss of a micro-batch, summed over its label tokens: with sequence packing, or plain, which is the reference."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.checkpoint import checkpoint
from transformers import PreTrainedModel

from jdococr.models.attention import Segments
from jdococr.models.batches import Inputs, pad
from jdococr.models.cost import GEMM_MULTIPLE, checkpointed_count, tower_layers
from jdococr.models.encoder import Encoder
from jdococr.models.example import Example
from jdococr.models.family import Compiler
from jdococr.models.packed import make_packed, pack, packed_states
from jdococr.train.memory import tokens_per_loss_chunk

_IGNORED = -100


@dataclass(frozen=True)
class DpoPairs:
    """The DPO pairs of one micro-batch, whose examples are each page's label and then its rejected answer."""

    answer_tokens: list[int]
    reference_log_ratios: list[float]
    beta: float
    label_weight: float

    def log_ratios(self, token_losses: Tensor) -> Tensor:
        """Return, for each pair, the log-probability of the label minus that of the rejected answer."""
        sums = torch.stack([losses.sum() for losses in token_losses.split(self.answer_tokens)])
        return sums[1::2] - sums[::2]

    def loss(self, token_losses: Tensor) -> Tensor:
        """Sum the loss over the pairs. DPO alone may make both answers unlikely, so the label's own loss is added."""
        margins = self.log_ratios(token_losses) - token_losses.new_tensor(self.reference_log_ratios)
        labels = torch.stack([losses.mean() for losses in token_losses.split(self.answer_tokens)[::2]])
        return (self.label_weight * labels - nn.functional.logsigmoid(self.beta * margins)).sum()


class Objective(nn.Module, ABC):
    """Wraps a model, and changes how it computes but none of its parameters."""

    def __init__(self, model: PreTrainedModel, encoder: Encoder) -> None:
        super().__init__()
        self.model = model.train()
        self._towers = tower_layers(model)
        self._save_forwards()

    @staticmethod
    @abstractmethod
    def batch(encoder: Encoder, examples: Sequence[Example]) -> Inputs:
        """Collate the examples into the arguments of `forward`."""

    def forward(self, pairs: DpoPairs | None = None, **inputs: Any) -> Tensor:
        return pairs.loss(self.by_token(**inputs)) if pairs else self.summed(**inputs)

    @abstractmethod
    def summed(self, **inputs: Any) -> Tensor: ...

    @abstractmethod
    def by_token(self, **inputs: Any) -> Tensor:
        """Return the loss of each label token, in order. This takes more work than their sum."""

    def _save_forwards(self) -> None:
        self._forwards = {layer: layer.forward for layers in self._towers for layer in layers}

    def set_activation_checkpointing(self, share: float) -> None:
        """Use activation checkpointing on this share of each tower's layers: the first, whose backward comes last."""
        for layers in self._towers:
            for index, layer in enumerate(layers):
                forward, checkpointed = self._forwards[layer], index < checkpointed_count(len(layers), share)
                layer.forward = partial(checkpoint, forward, use_reentrant=False) if checkpointed else forward


class PlainLoss(Objective):
    """The stock model and its own loss, on rows padded to the right."""

    @staticmethod
    def batch(encoder: Encoder, examples: Sequence[Example]) -> Inputs:
        labels = [nn.functional.pad(e.answer_ids, (e.prompt_tokens, 0), value=_IGNORED) for e in examples]
        return {**pad(encoder, examples, "right"), "labels": pad_sequence(labels, True, _IGNORED)}

    def summed(self, **inputs: Any) -> Tensor:
        mean: Tensor = self.model(**inputs, use_cache=False).loss
        return mean * (inputs["labels"] != _IGNORED).sum()

    def by_token(self, **inputs: Any) -> Tensor:
        targets = inputs.pop("labels")[:, 1:]
        logits, is_label = self.model(**inputs, use_cache=False).logits[:, :-1], targets != _IGNORED
        return nn.functional.cross_entropy(logits[is_label].float(), targets[is_label], reduction="none")


class PackedLoss(Objective):
    """Sequence packing: all pages share one row, and logits are computed only where a label token is predicted."""

    def __init__(self, model: PreTrainedModel, encoder: Encoder) -> None:
        make_packed(model, encoder.family)
        super().__init__(model, encoder)
        self._family = encoder.family
        # The loss is the head's `forward`, so that it runs while ZeRO-3 has the head's weights gathered.
        model.lm_head.__class__ = _LossHead
        # FP8 takes a row only if its length is a multiple of this.
        self.token_multiple = 1
        # cuDNN has a plan for images with these numbers of patches.
        self.planned_patches: frozenset[int] = frozenset()

    def use_compiler(self, compiler: Compiler) -> None:
        """Compile the layers with `compiler`, in place of any earlier one."""
        self.set_activation_checkpointing(0)
        make_packed(self.model, self._family, compiler)
        self._save_forwards()

    @staticmethod
    def batch(encoder: Encoder, examples: Sequence[Example]) -> Inputs:
        is_answer = torch.cat([torch.arange(len(example)) >= example.prompt_tokens for example in examples])
        targets = torch.cat([example.answer_ids for example in examples])
        return {**pack(encoder, examples), "predictors": is_answer.nonzero()[:, 0] - 1, "targets": targets}

    def summed(self, **inputs: Any) -> Tensor:
        return self._loss(False, **inputs)

    def by_token(self, **inputs: Any) -> Tensor:
        return self._loss(True, **inputs)

    def _loss(self, by_token: bool, predictors: Tensor, targets: Tensor, **inputs: Any) -> Tensor:
        for segments in inputs.values():
            if isinstance(segments, Segments) and not segments.causal:
                segments.planned = self.planned_patches
        if self.token_multiple > 1:
            padding = -len(inputs["input_ids"]) % self.token_multiple
            inputs |= {name: nn.functional.pad(inputs[name], (0, padding)) for name in ("input_ids", "positions")}
            inputs["pages"] = inputs["pages"].extended(padding)
            predictors = nn.functional.pad(predictors, (0, -len(predictors) % self.token_multiple))
        hidden = packed_states(self.model, self._family, predictors, **inputs)[: len(targets)]
        return self.model.lm_head(hidden, targets, by_token)


class _LossHead(nn.Linear):
    def forward(self, hidden: Tensor, targets: Tensor, by_token: bool) -> Tensor:  # type: ignore[override]
        if not by_token:
            return _ChunkedCrossEntropy.apply(hidden, self.weight, targets)
        # Each token's weight in the gradient is not known yet, so the backward pass computes its logits again.
        size = tokens_per_loss_chunk(self.out_features, self.weight.requires_grad)
        chunks = zip(hidden.split(size), targets.split(size), strict=True)
        return torch.cat([checkpoint(self._token_losses, *chunk, use_reentrant=False) for chunk in chunks])

    def _token_losses(self, hidden: Tensor, targets: Tensor) -> Tensor:
        return nn.functional.cross_entropy((hidden @ self.weight.T).float(), targets, reduction="none")


class _ChunkedCrossEntropy(torch.autograd.Function):
    """Computes the head and its cross-entropy, a chunk of tokens at a time.

    A chunk's gradient is computed in the forward pass, so its logits are neither saved nor computed twice.
    """

    @staticmethod
    def forward(context: Any, hidden: Tensor, weight: Tensor, targets: Tensor) -> Tensor:
        loss = hidden.new_zeros((), dtype=torch.float32)
        hidden_grad, vocabulary = torch.empty_like(hidden), len(weight)
        if padding := -vocabulary % GEMM_MULTIPLE:  # InternVL3 needs this; the added tokens get no probability
            weight = nn.functional.pad(weight, (0, 0, 0, padding))
        weight_grad = torch.empty_like(weight) if context.needs_input_grad[1] else None
        size = tokens_per_loss_chunk(vocabulary, weight_grad is not None)
        for start in range(0, len(hidden), size):
            rows, labels = hidden[start : start + size], targets[start : start + size, None]
            logits = rows @ weight.T
            logits[:, vocabulary:] = -torch.inf
            log_probs = logits.log_softmax(-1, dtype=torch.float32)
            label_log_probs = log_probs.gather(1, labels)
            loss -= label_log_probs.sum()
            logit_grad = torch.exp(log_probs, out=logits).scatter_(1, labels, label_log_probs.expm1().to(rows.dtype))
            torch.mm(logit_grad, weight, out=hidden_grad[start : start + size])
            if weight_grad is not None:
                weight_grad.addmm_(logit_grad.T, rows, beta=1 if start else 0)
            del logits, log_probs, logit_grad  # otherwise two chunks would be in memory at once
        context.gradients = hidden_grad, None if weight_grad is None else weight_grad[:vocabulary]
        return loss

    @staticmethod
    def backward(context: Any, scale: Tensor) -> tuple[Tensor, Tensor | None, None]:
        hidden_grad, weight_grad = context.gradients
        del context.gradients
        return hidden_grad.mul_(scale), None if weight_grad is None else weight_grad.mul_(scale), None
