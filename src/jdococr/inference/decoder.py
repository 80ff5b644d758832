"""A model with the keys and values of the pages that it is reading, which come and go as they please.

Each page has a row of the cache. A step feeds every page its last token, and some pages a guess at the next few.
"""

import inspect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from transformers import Cache, PreTrainedModel

from jdococr.internals.torch import prepack_linear_layers
from jdococr.models.attention import Segments
from jdococr.models.batches import pad, to_device
from jdococr.models.encoder import Encoder
from jdococr.models.example import Example
from jdococr.models.packed import is_packable, make_packed, pack, packed_states

# CUDA's attention wants a mask's length aligned, and the cache grows by no less.
_ALIGN, _GROWTH = 16, 1.25


class Decoder(Protocol):
    takes_guesses: bool
    # The most rows that it can hold apart. None is any number.
    row_limit: int | None
    # The most rows that the caller will use, so that the cache does not grow past it.
    max_rows: int

    def admit(self, example: Example) -> None:
        """A new last row, holding all of the example but its last token."""

    def step(self, tokens: Sequence[int], guesses: dict[int, list[int]]) -> Tensor:
        """Logits after each row's token, and then after each token of each guess."""

    def advance(self, row: int, count: int) -> None:
        """So many of the tokens just fed were right."""

    def remove(self, row: int) -> None:
        """The last row takes its place."""

    def clear(self) -> None: ...


def decoder_for(model: PreTrainedModel, encoder: Encoder) -> Decoder:
    return (PackedDecoder if encoder.family.is_known and is_packable(encoder.config) else StockDecoder)(model, encoder)


def cache_bytes_per_token(model: PreTrainedModel) -> int:
    text = model.config.get_text_config()
    head = getattr(text, "head_dim", None) or text.hidden_size // text.num_attention_heads
    return int(2 * text.num_hidden_layers * text.num_key_value_heads * head * model.dtype.itemsize)


class PackedDecoder:
    takes_guesses, max_rows = True, 1
    row_limit: int | None = None

    def __init__(self, model: PreTrainedModel, encoder: Encoder) -> None:
        make_packed(model, encoder.family)
        if (model.device.type, model.dtype) == ("cpu", torch.float32):
            prepack_linear_layers(model)
        self._model, self._encoder = model, encoder
        self.clear()

    def clear(self) -> None:
        # For each layer: keys and values x rows x heads x tokens x channels.
        self._layers: list[Tensor] = []
        self._lengths: list[int] = []
        # A text token's rotary position, less its place in the row.
        self._offsets: list[int] = []

    def admit(self, example: Example) -> None:
        positions = self._encoder.family.positions(self._encoder.config, example)
        self._position_shape = positions.shape[:-1]
        inputs = to_device(pack(self._encoder, [example.cut(len(example) - 1)]), self._model.device)
        prompt = _Prompt(inputs.pop("pages"))
        packed_states(self._model, self._encoder.family, inputs["input_ids"].new_zeros(1), pages=prompt, **inputs)
        row, length = len(self._lengths), len(example) - 1
        self._layers = self._layers or [states.new_zeros(2, 0, *states.shape[1:]) for states in prompt.states]
        self._reserve(row + 1, length)
        for layer, states in zip(self._layers, prompt.states, strict=True):
            layer[:, row, :, :length] = states
        self._lengths.append(length)
        self._offsets.append(int(positions.flatten()[-1]) - length)

    def step(self, tokens: Sequence[int], guesses: dict[int, list[int]]) -> Tensor:
        fed = [(token, row, self._lengths[row]) for row, token in enumerate(tokens)]
        for row, guess in guesses.items():
            fed += [(token, row, self._lengths[row] + ahead) for ahead, token in enumerate(guess, 1)]
        self._reserve(len(tokens), max(place for _, _, place in fed) + 1)
        table = torch.tensor([(*one, one[2] + self._offsets[one[1]]) for one in fed], device=self._model.device)
        input_ids, rows, places, positions = table.unbind(1)
        counts = {row: len(guess) for row, guess in guesses.items()}
        attention = _Step(iter(self._layers), self._lengths, counts, rows, places)
        positions = positions.expand(*self._position_shape, -1)
        logits: Tensor = self._model.lm_head(
            packed_states(self._model, self._encoder.family, None, input_ids, positions, attention)
        )
        return logits

    def advance(self, row: int, count: int) -> None:
        self._lengths[row] += count

    def remove(self, row: int) -> None:
        length, offset = self._lengths.pop(), self._offsets.pop()
        if row < (last := len(self._lengths)):
            self._lengths[row], self._offsets[row] = length, offset
            for layer in self._layers:
                layer[:, row, :, :length] = layer[:, last, :, :length]

    def _reserve(self, rows: int, tokens: int) -> None:
        _, had_rows, heads, had_tokens, channels = self._layers[0].shape
        if rows <= had_rows and _aligned(tokens) <= had_tokens:
            return
        rows = had_rows if rows <= had_rows else max(rows, min(2 * had_rows, self.max_rows))
        tokens = had_tokens if _aligned(tokens) <= had_tokens else _aligned(int(tokens * _GROWTH))
        for index, old in enumerate(self._layers):  # one at a time, so that there are never two whole caches
            self._layers[index] = old.new_zeros(2, rows, heads, tokens, channels)
            self._layers[index][:, :had_rows, :, :had_tokens] = old


@dataclass
class _Prompt:
    """Attention as in training, which also keeps each layer's keys and values."""

    pages: Segments
    states: list[Tensor] = field(default_factory=list)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None = None) -> Tensor:
        self.states.append(torch.stack([key, value]).transpose(1, 2))
        return self.pages.attend(query, key, value, scale, window)


@dataclass
class _Step:
    """Attention of new tokens to the cache. Each call is the next layer's."""

    layers: Iterator[Tensor]
    lengths: list[int]
    # How many tokens each row with a guess has in it.
    guesses: dict[int, int]
    # Of each token fed.
    rows: Tensor
    places: Tensor
    _masks: dict[tuple[int, int | None], Tensor] = field(default_factory=dict)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None = None) -> Tensor:
        cache = next(self.layers)
        cache[0][self.rows, :, self.places], cache[1][self.rows, :, self.places] = key, value
        outputs, start = [], 0
        for first, rows, tokens, lengths in self._calls():
            end = start + rows * tokens
            near, far = max(0, min(lengths) + 1 - window) if window else 0, max(lengths)
            near = near // _ALIGN * _ALIGN
            keys, values = cache[:, first : first + rows, :, near : _aligned(far + 1)]
            # The heads that share a key head go in as so many queries of it, and it is read once for them all.
            queries = query[start:end].view(rows, tokens, keys.size(1), -1, query.size(2)).transpose(1, 2)
            if (start, window) not in self._masks:
                distance = self.places[start:end, None] - torch.arange(near, near + keys.size(2), device=cache.device)
                unseen = (distance < 0) | (distance >= window) if window else distance < 0
                mask = query.new_zeros(unseen.shape).masked_fill_(unseen, -torch.inf).view(rows, 1, tokens, -1)
                self._masks[start, window] = mask.repeat_interleave(queries.size(3), 2)
            output = nn.functional.scaled_dot_product_attention(
                queries.flatten(2, 3), keys, values, self._masks[start, window], scale=scale
            )
            outputs.append(output.unflatten(2, (tokens, -1)).transpose(1, 2).reshape(end - start, -1))
            start = end
        return torch.cat(outputs) if len(outputs) > 1 else outputs[0]

    def _calls(self) -> Iterator[tuple[int, int, int, Sequence[int]]]:
        """The first row, how many rows, how many tokens each, and their places."""
        yield 0, len(self.lengths), 1, self.lengths
        for row, count in self.guesses.items():
            yield row, 1, count, (self.lengths[row] + 1, self.lengths[row] + count)


class StockDecoder:
    """For a language model that the packed forward pass does not know: the stock one, a page at a time.

    Some models keep the page's positions on themselves between calls, so one page ends before the next begins.
    """

    takes_guesses, max_rows = False, 1
    row_limit: int | None = 1

    def __init__(self, model: PreTrainedModel, encoder: Encoder) -> None:
        self._model, self._encoder = model, encoder
        # transformers 5 has had both names.
        self._cache_name = "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"
        self.clear()

    def clear(self) -> None:
        self._cache: Any = None

    def admit(self, example: Example) -> None:
        inputs = to_device(pad(self._encoder, [example.cut(len(example) - 1)], "left"), self._model.device)
        output = self._model(**inputs, use_cache=True, logits_to_keep=1)
        self._cache = next(value for value in output.values() if isinstance(value, Cache))

    def step(self, tokens: Sequence[int], guesses: dict[int, list[int]]) -> Tensor:
        input_ids = torch.tensor([tokens], device=self._model.device)
        logits: Tensor = self._model(input_ids, use_cache=True, **{self._cache_name: self._cache}).logits[0]
        return logits

    def advance(self, row: int, count: int) -> None:
        """The model's own cache has taken the token already."""

    def remove(self, row: int) -> None:
        self.clear()


def _aligned(tokens: int) -> int:
    return -(-tokens // _ALIGN) * _ALIGN
