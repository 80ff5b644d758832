"""The KV cache of a batch that pages join and leave at any time, and the attention that reads it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from jdococr.models.attention import Segments

# CUDA's attention needs the mask's length to be a multiple of `_ALIGN`. A full cache grows by the factor `_GROWTH`.
_ALIGN, _GROWTH = 16, 1.25


def kv_bytes_per_token(model: PreTrainedModel) -> int:
    text = model.config.get_text_config()
    head_dim = getattr(text, "head_dim", None) or text.hidden_size // text.num_attention_heads
    return int(2 * text.num_hidden_layers * text.num_key_value_heads * head_dim * model.dtype.itemsize)


class KVCache:
    """Each page has one row, and all rows are as long as the longest."""

    def __init__(self) -> None:
        # Each layer's tensor has the shape (keys and values, rows, heads, tokens, channels).
        self.layers: list[Tensor] = []
        self.lengths: list[int] = []

    def append(self, states: list[Tensor], max_rows: int) -> None:
        """Add a last row that holds each layer's keys and values from a prefill."""
        row, length = len(self.lengths), states[0].size(2)
        self.layers = self.layers or [layer.new_zeros(2, 0, *layer.shape[1:]) for layer in states]
        self.reserve(row + 1, length, max_rows)
        for layer, new in zip(self.layers, states, strict=True):
            layer[:, row, :, :length] = new
        self.lengths.append(length)

    def remove(self, row: int) -> None:
        """Move the last row into the place of `row`."""
        length = self.lengths.pop()
        if row < (last := len(self.lengths)):
            self.lengths[row] = length
            for layer in self.layers:
                layer[:, row, :, :length] = layer[:, last, :, :length]

    def reserve(self, rows: int, tokens: int, max_rows: int) -> None:
        _, old_rows, heads, old_tokens, channels = self.layers[0].shape
        if rows <= old_rows and _aligned(tokens) <= old_tokens:
            return
        rows = old_rows if rows <= old_rows else max(rows, min(2 * old_rows, max_rows))
        tokens = old_tokens if _aligned(tokens) <= old_tokens else _aligned(int(tokens * _GROWTH))
        for index, old in enumerate(self.layers):  # Layers grow one at a time, so that two whole caches never exist.
            self.layers[index] = old.new_zeros(2, rows, heads, tokens, channels)
            self.layers[index][:, :old_rows, :, :old_tokens] = old


@dataclass
class PrefillAttention:
    """Attends as in training, and also keeps each layer's keys and values."""

    pages: Segments
    states: list[Tensor] = field(default_factory=list)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None = None) -> Tensor:
        self.states.append(torch.stack([key, value]).transpose(1, 2))
        return self.pages.attend(query, key, value, scale, window)


@dataclass
class DecodeAttention:
    """Writes one step's tokens into the KV cache, and attends to it. Each call is for the next layer."""

    layers: Iterator[Tensor]
    lengths: list[int]
    # The number of draft tokens, for each row that has some.
    draft_lengths: dict[int, int]
    # The row of each input token, and its index in that row.
    rows: Tensor
    indices: Tensor
    _masks: dict[tuple[int, int | None], Tensor] = field(default_factory=dict)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None = None) -> Tensor:
        cache = next(self.layers)
        cache[0][self.rows, :, self.indices], cache[1][self.rows, :, self.indices] = key, value
        outputs, start = [], 0
        for first_row, rows, tokens, lengths in self._calls():
            end = start + rows * tokens
            oldest = max(0, min(lengths) + 1 - window) // _ALIGN * _ALIGN if window else 0
            keys, values = cache[:, first_row : first_row + rows, :, oldest : _aligned(max(lengths) + 1)]
            # The query heads of one key head are passed as its queries, so that each key is read only once.
            queries = query[start:end].view(rows, tokens, keys.size(1), -1, query.size(2)).transpose(1, 2)
            if (start, window) not in self._masks:
                key_indices = torch.arange(oldest, oldest + keys.size(2), device=cache.device)
                distance = self.indices[start:end, None] - key_indices
                masked = (distance < 0) | (distance >= window) if window else distance < 0
                mask = query.new_zeros(masked.shape).masked_fill_(masked, -torch.inf).view(rows, 1, tokens, -1)
                self._masks[start, window] = mask.repeat_interleave(queries.size(3), 2)
            output = nn.functional.scaled_dot_product_attention(
                queries.flatten(2, 3), keys, values, self._masks[start, window], scale=scale
            )
            outputs.append(output.unflatten(2, (tokens, -1)).transpose(1, 2).reshape(end - start, -1))
            start = end
        return torch.cat(outputs) if len(outputs) > 1 else outputs[0]

    def _calls(self) -> Iterator[tuple[int, int, int, Sequence[int]]]:
        """For each attention call, yield the first row, the number of rows, the tokens a row, and their indices."""
        yield 0, len(self.lengths), 1, self.lengths
        for row, count in self.draft_lengths.items():
            yield row, 1, count, (self.lengths[row] + 1, self.lengths[row] + count)


def _aligned(tokens: int) -> int:
    return -(-tokens // _ALIGN) * _ALIGN
