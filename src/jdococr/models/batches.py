"""Padded batches: several examples as the inputs of one call to the stock model."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from jdococr.models.encoder import Encoder
from jdococr.models.example import Example

Inputs = dict[str, Any]


def pad(encoder: Encoder, examples: Sequence[Example], side: str) -> Inputs:
    """Pad the examples into one row each. `side` is "right" for training and "left" for decoding."""

    def rows(tensors: list[Tensor]) -> Tensor:
        return pad_sequence(tensors, batch_first=True, padding_side=side)

    mask = rows([torch.ones_like(example.input_ids) for example in examples])
    # A repetition penalty counts padding too, so pad with a token that the prompt has anyway.
    filler = torch.stack([example.input_ids[:1] for example in examples])
    return {
        "input_ids": rows([example.input_ids for example in examples]).where(mask.bool(), filler),
        "attention_mask": mask,
        **{name: rows([example.token_types[name] for example in examples]) for name in examples[0].token_types},
        **encoder.family.join_pixels(examples),
    }


def to_device(inputs: Inputs, device: torch.device) -> Inputs:
    return {
        name: value.to(device, non_blocking=True) if isinstance(value, Tensor) else value
        for name, value in inputs.items()
    }
