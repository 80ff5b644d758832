"""Attention over pages packed into one row, which never computes across two of them.

A mask over the whole row would cost the square of the row's length, and transformers misplaces Gemma 3's two-way
image mask in one. So the row is cut at the page boundaries, and each page gets PyTorch's fused attention, under a
mask of its own only where the family needs one.
"""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, PreTrainedModel

_NAME = "jdococr_pages"


@dataclass
class PageLayout:
    """Where the pages of a packed row lie."""

    lengths: list[int]
    # For each page, its `Family.two_way_blocks`.
    two_way_blocks: list[Tensor | None]
    _masks: dict[tuple[int, int | None], Tensor] = field(default_factory=dict)

    def mask(self, page: int, window: int | None, device: torch.device) -> Tensor | None:
        """Which tokens each token of a page sees; None where that is simply all up to itself. Layers share it."""
        length, blocks = self.lengths[page], self.two_way_blocks[page]
        if window is not None and window >= length:
            window = None
        if blocks is None and window is None:
            return None
        if (page, window) not in self._masks:
            order = torch.arange(length, device=device)
            distance = order[:, None] - order
            sees = distance >= 0
            if blocks is not None:
                blocks = blocks.to(device, non_blocking=True)
                sees |= (blocks[:, None] == blocks) & (blocks > 0)
            if window is not None:
                sees &= distance < window
            self._masks[page, window] = sees
        return self._masks[page, window]


def attend_by_page(model: PreTrainedModel) -> None:
    """From now on the language model takes packed rows only, and must be called with `page_layout=`."""
    # transformers builds no mask for an attention function that has none registered.
    AttentionInterface.register(_NAME, _attention)
    model.set_attn_implementation({"text_config": _NAME})


def _attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    page_layout: PageLayout,
    scaling: float | None = None,
    dropout: float = 0.0,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    outputs = []
    pages = zip(*(states.split(page_layout.lengths, dim=2) for states in (query, key, value)), strict=True)
    for page, (queries, keys, values) in enumerate(pages):
        mask = page_layout.mask(page, sliding_window, query.device)
        if mask is not None:
            # The fused kernel that takes a mask does not take shared key heads.
            keys, values = (states.repeat_interleave(query.size(1) // key.size(1), dim=1) for states in (keys, values))
        output = nn.functional.scaled_dot_product_attention(
            queries, keys, values, mask, dropout, is_causal=mask is None, scale=scaling, enable_gqa=mask is None
        )
        outputs.append(output.transpose(1, 2))
    return torch.cat(outputs, dim=1), None
