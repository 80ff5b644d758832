"""The loss of a pass, summed over its label tokens: packed, or the plain way that the packed one is held to."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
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
from jdococr.train.dpo import Pairs
from jdococr.train.memory import tokens_per_loss_chunk

_IGNORED = -100


class Objective(nn.Module, ABC):
    """Wraps a model, and changes how it computes but none of its parameters."""

    def __init__(self, model: PreTrainedModel, encoder: Encoder) -> None:
        super().__init__()
        self.model = model.train()
        self._towers = tower_layers(model)
        self._note_forwards()

    @staticmethod
    @abstractmethod
    def batch(encoder: Encoder, examples: Sequence[Example]) -> Inputs:
        """What `forward` takes."""

    def forward(self, pairs: Pairs | None = None, **inputs: Any) -> Tensor:
        return pairs.loss(self.by_token(**inputs)) if pairs else self.summed(**inputs)

    @abstractmethod
    def summed(self, **inputs: Any) -> Tensor: ...

    @abstractmethod
    def by_token(self, **inputs: Any) -> Tensor:
        """The loss of each label token, in order. It takes more work than their sum."""

    def _note_forwards(self) -> None:
        self._forwards = {layer: layer.forward for layers in self._towers for layer in layers}

    def recompute(self, share: float) -> None:
        """Keep no activations for this share of each tower's layers: the first ones, whose backward comes last."""
        for layers in self._towers:
            for index, layer in enumerate(layers):
                forward, redone = self._forwards[layer], index < checkpointed_count(len(layers), share)
                layer.forward = partial(checkpoint, forward, use_reentrant=False) if redone else forward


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
        logits, wanted = self.model(**inputs, use_cache=False).logits[:, :-1], targets != _IGNORED
        return nn.functional.cross_entropy(logits[wanted].float(), targets[wanted], reduction="none")


class PackedLoss(Objective):
    """All pages in one row, with logits only where a label is predicted."""

    def __init__(self, model: PreTrainedModel, encoder: Encoder) -> None:
        make_packed(model, encoder.family)
        super().__init__(model, encoder)
        self._family = encoder.family
        # As the head's own forward, the loss runs while ZeRO-3 has the head's weights gathered.
        model.lm_head.__class__ = _LossHead
        # FP8 takes a row only if its length is a multiple of this.
        self.token_multiple = 1
        # The numbers of patches in an image for which cuDNN has a plan.
        self.planned_patches: frozenset[int] = frozenset()

    def use_compiler(self, compiler: Compiler) -> None:
        """Replaces any earlier one."""
        self.recompute(0)
        make_packed(self.model, self._family, compiler)
        self._note_forwards()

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
            more = -len(inputs["input_ids"]) % self.token_multiple
            inputs |= {name: nn.functional.pad(inputs[name], (0, more)) for name in ("input_ids", "positions")}
            inputs["pages"] = inputs["pages"].extended(more)
            predictors = nn.functional.pad(predictors, (0, -len(predictors) % self.token_multiple))
        hidden = packed_states(self.model, self._family, predictors, **inputs)[: len(targets)]
        loss: Tensor = self.model.lm_head(hidden, targets, by_token)
        return loss


class _LossHead(nn.Linear):
    def forward(self, hidden: Tensor, targets: Tensor, by_token: bool) -> Tensor:  # type: ignore[override]
        if not by_token:
            loss: Tensor = _ChunkedCrossEntropy.apply(hidden, self.weight, targets)
            return loss
        # What each token's gradient will be multiplied by is not known yet, so its logits are computed again then.
        size = tokens_per_loss_chunk(self.out_features, self.weight.requires_grad)
        chunks = zip(hidden.split(size), targets.split(size), strict=True)
        return torch.cat([checkpoint(self._token_losses, *chunk, use_reentrant=False) for chunk in chunks])

    def _token_losses(self, hidden: Tensor, targets: Tensor) -> Tensor:
        return nn.functional.cross_entropy((hidden @ self.weight.T).float(), targets, reduction="none")


class _ChunkedCrossEntropy(torch.autograd.Function):
    """The head and its cross-entropy, a chunk of tokens at a time.

    The gradient is taken while a chunk's logits are at hand, so they are neither kept nor computed twice.
    """

    @staticmethod
    def forward(context: Any, hidden: Tensor, weight: Tensor, targets: Tensor) -> Tensor:
        loss = hidden.new_zeros((), dtype=torch.float32)
        hidden_grad, vocabulary = torch.empty_like(hidden), len(weight)
        if more := -vocabulary % GEMM_MULTIPLE:  # as for InternVL3; the added tokens get no probability
            weight = nn.functional.pad(weight, (0, 0, 0, more))
        weight_grad = torch.empty_like(weight) if context.needs_input_grad[1] else None
        size = tokens_per_loss_chunk(vocabulary, weight_grad is not None)
        for start in range(0, len(hidden), size):
            rows, wanted = hidden[start : start + size], targets[start : start + size, None]
            logits = rows @ weight.T
            logits[:, vocabulary:] = -torch.inf
            log_probabilities = logits.log_softmax(-1, dtype=torch.float32)
            wanted_logs = log_probabilities.gather(1, wanted)
            loss -= wanted_logs.sum()
            logit_grad = torch.exp(log_probabilities, out=logits).scatter_(
                1, wanted, wanted_logs.expm1().to(rows.dtype)
            )
            torch.mm(logit_grad, weight, out=hidden_grad[start : start + size])
            if weight_grad is not None:
                weight_grad.addmm_(logit_grad.T, rows, beta=1 if start else 0)
            del logits, log_probabilities, logit_grad  # or two chunks would be alive at once
        context.gradients = hidden_grad, None if weight_grad is None else weight_grad[:vocabulary]
        return loss

    @staticmethod
    def backward(context: Any, scale: Tensor) -> tuple[Tensor, Tensor | None, None]:
        hidden_grad, weight_grad = context.gradients
        del context.gradients
        return hidden_grad.mul_(scale), None if weight_grad is None else weight_grad.mul_(scale), None
