"""The model's forward passes in decoding: the prefill of a new page, and one decode step for the whole batch."""

import inspect
from collections.abc import Sequence
from typing import Any, Protocol

import torch
from torch import Tensor
from transformers import Cache, PreTrainedModel

from jdococr.inference.kv_cache import DecodeAttention, KVCache, PrefillAttention
from jdococr.internals.torch import prepack_linear_layers
from jdococr.models.batches import pad, to_device
from jdococr.models.encoder import Encoder
from jdococr.models.example import Example
from jdococr.models.packed import is_packable, make_packed, pack, packed_states


class Decoder(Protocol):
    # Whether `step` can verify draft tokens, for speculative decoding.
    takes_drafts: bool
    # The maximum number of rows that this decoder can hold. None is any number.
    row_limit: int | None
    # The maximum number of rows that the caller will use. The KV cache does not grow past it.
    max_rows: int

    def prefill(self, example: Example) -> None:
        """Add a last row that holds all of the example except its last token."""

    def step(self, tokens: Sequence[int], drafts: dict[int, list[int]]) -> Tensor:
        """Return the logits after each row's token, and then those after each draft token."""

    def advance(self, row: int, count: int) -> None:
        """Accept the first `count` of the tokens that the last step fed to this row."""

    def remove(self, row: int) -> None:
        """Remove a row. The last row takes its place."""

    def clear(self) -> None: ...


def decoder_for(model: PreTrainedModel, encoder: Encoder) -> Decoder:
    return (PackedDecoder if encoder.family.is_known and is_packable(encoder.config) else StockDecoder)(model, encoder)


class PackedDecoder:
    takes_drafts, max_rows = True, 1
    row_limit: int | None = None

    def __init__(self, model: PreTrainedModel, encoder: Encoder) -> None:
        make_packed(model, encoder.family)
        if (model.device.type, model.dtype) == ("cpu", torch.float32):
            prepack_linear_layers(model)
        self._model, self._encoder = model, encoder
        self.clear()

    def clear(self) -> None:
        self._cache = KVCache()
        # For each row, this is a text token's rotary position minus its index in the row.
        self._offsets: list[int] = []

    def prefill(self, example: Example) -> None:
        positions = self._encoder.family.positions(self._encoder.config, example)
        self._position_shape = positions.shape[:-1]
        inputs = to_device(pack(self._encoder, [example.cut(len(example) - 1)]), self._model.device)
        attention = PrefillAttention(inputs.pop("pages"))
        packed_states(self._model, self._encoder.family, inputs["input_ids"].new_zeros(1), pages=attention, **inputs)
        self._cache.append(attention.states, self.max_rows)
        self._offsets.append(int(positions.flatten()[-1]) - (len(example) - 1))

    def step(self, tokens: Sequence[int], drafts: dict[int, list[int]]) -> Tensor:
        lengths = self._cache.lengths
        fed = [(token, row, lengths[row]) for row, token in enumerate(tokens)]
        for row, draft in drafts.items():
            fed += [(token, row, lengths[row] + ahead) for ahead, token in enumerate(draft, 1)]
        self._cache.reserve(len(tokens), max(index for _, _, index in fed) + 1, self.max_rows)
        table = [(token, row, index, index + self._offsets[row]) for token, row, index in fed]
        input_ids, rows, indices, positions = torch.tensor(table, device=self._model.device).unbind(1)
        draft_lengths = {row: len(draft) for row, draft in drafts.items()}
        attention = DecodeAttention(iter(self._cache.layers), lengths, draft_lengths, rows, indices)
        positions = positions.expand(*self._position_shape, -1)
        return self._model.lm_head(
            packed_states(self._model, self._encoder.family, None, input_ids, positions, attention)
        )

    def advance(self, row: int, count: int) -> None:
        self._cache.lengths[row] += count

    def remove(self, row: int) -> None:
        self._cache.remove(row)
        self._offsets[row] = self._offsets[-1]
        self._offsets.pop()


class StockDecoder:
    """Runs the stock forward pass a page at a time, for a language model that the packed one does not support.

    Some models keep the page's positions on themselves between calls, so one page ends before the next begins.
    """

    takes_drafts, max_rows = False, 1
    row_limit: int | None = 1

    def __init__(self, model: PreTrainedModel, encoder: Encoder) -> None:
        self._model, self._encoder = model, encoder
        # Releases of transformers 5 differ in the name of this argument.
        self._cache_name = "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"
        self.clear()

    def clear(self) -> None:
        self._cache: Any = None

    def prefill(self, example: Example) -> None:
        inputs = to_device(pad(self._encoder, [example.cut(len(example) - 1)], "left"), self._model.device)
        output = self._model(**inputs, use_cache=True, logits_to_keep=1)
        self._cache = next(value for value in output.values() if isinstance(value, Cache))

    def step(self, tokens: Sequence[int], drafts: dict[int, list[int]]) -> Tensor:
        input_ids = torch.tensor([tokens], device=self._model.device)
        logits: Tensor = self._model(input_ids, use_cache=True, **{self._cache_name: self._cache}).logits[0]
        return logits

    def advance(self, row: int, count: int) -> None:
        """The model's own KV cache has taken the token already."""

    def remove(self, row: int) -> None:
        self.clear()
