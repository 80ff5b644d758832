"""A page as a model takes it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor


@dataclass(frozen=True)
class Example:
    # This is the prompt, followed in training by the answer and its end-of-turn token.
    input_ids: Tensor
    prompt_tokens: int
    # These mark, for each token, whether it belongs to the image. The keys are the names that the model expects.
    token_types: dict[str, Tensor]
    # These are the processor's pixel tensors, under the names that the model expects. Text alone has none.
    pixels: dict[str, Tensor]

    def __len__(self) -> int:
        return len(self.input_ids)

    @property
    def answer_ids(self) -> Tensor:
        return self.input_ids[self.prompt_tokens :]

    def extended(self, tokens: Sequence[int]) -> "Example":
        """Return a copy with these text tokens appended."""
        more = torch.tensor(tokens, dtype=torch.long)
        types = {name: torch.cat([marks, torch.zeros_like(more)]) for name, marks in self.token_types.items()}
        return replace(self, input_ids=torch.cat([self.input_ids, more]), token_types=types)

    def cut(self, length: int) -> "Example":
        types = {name: marks[:length] for name, marks in self.token_types.items()}
        return replace(self, input_ids=self.input_ids[:length], token_types=types)

    def cast(self, dtype: torch.dtype) -> "Example":
        """Return a copy with its pixels in `dtype`. In bf16, that halves what travels to the GPU."""
        pixels = {name: value.to(dtype) if value.is_floating_point() else value for name, value in self.pixels.items()}
        return replace(self, pixels=pixels)
