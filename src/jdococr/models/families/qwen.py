"""What Qwen2.5-VL and Qwen3-VL share: the page at its own shape, and positions in three dimensions."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig, PreTrainedModel, ProcessorMixin, Qwen2VLImageProcessor

from jdococr.internals.transformers import get_vision_position_ids, smart_resize
from jdococr.models.attention import Segments, rotate
from jdococr.models.example import Example
from jdococr.models.family import Compiler, Family, ImageWork
from jdococr.models.tiny import tiny_template, tiny_tokenizer

_VISION_TOKENS = {
    "vision_start_token_id": "<|vision_start|>",
    "vision_end_token_id": "<|vision_end|>",
    "image_token_id": "<|image_pad|>",
    "video_token_id": "<|video_pad|>",
}


class PatchProduct(nn.Conv3d):
    """A convolution whose kernel is its whole input is a matrix product, which runs many times faster."""

    def forward(self, patches: Tensor) -> Tensor:
        return nn.functional.linear(patches.flatten(1), self.weight.flatten(1), self.bias)


def _vision_block(
    before_attention: Callable,
    after_attention: Callable,
    block: Any,
    hidden: Tensor,
    cu_seqlens: Segments,
    position_embeddings: tuple[Tensor, Tensor],
    **_: Any,
) -> Tensor:
    query, key, value = before_attention(block, hidden, *position_embeddings)
    attended = cu_seqlens.attend(query, key, value, block.attn.scaling)
    return after_attention(block, hidden, attended)


def _before_attention(block: Any, hidden: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    query, key, value = block.attn.qkv(block.norm1(hidden)).unflatten(1, (3, block.attn.num_heads, -1)).unbind(1)
    cos, sin = cos.float(), sin.float()
    # As a view, the value would keep the unrotated query and key alive until the backward pass.
    return rotate(query, cos, sin), rotate(key, cos, sin), value.contiguous()


def _after_attention(block: Any, hidden: Tensor, attended: Tensor) -> Tensor:
    hidden = hidden + block.attn.proj(attended)
    return hidden + block.mlp(block.norm2(hidden))


class Qwen(Family):
    stop_tokens = ("<|im_end|>", "<|endoftext|>")

    def set_resolution(self, processor: ProcessorMixin, resolution: dict[str, int]) -> None:
        size = processor.image_processor.size
        size.shortest_edge, size.longest_edge = resolution["min_pixels"], resolution["max_pixels"]

    def image_work(self, config: PreTrainedConfig, processor: ProcessorMixin, width: int, height: int) -> ImageWork:
        images = processor.image_processor
        patches = math.prod(self.seen_size(processor, width, height)) // images.patch_size**2
        return ImageWork(patches // images.merge_size**2, patches, self.patches_attended(config, patches))

    def seen_size(self, processor: ProcessorMixin, width: int, height: int) -> tuple[int, int]:
        size = processor.image_processor.size
        height, width = smart_resize(height, width, self.cell_px(processor), size.shortest_edge, size.longest_edge)
        return width, height

    def cell_px(self, processor: ProcessorMixin) -> int:
        return int(processor.image_processor.patch_size * processor.image_processor.merge_size)

    def patches_attended(self, config: PreTrainedConfig, patches: int) -> int:
        return patches

    def speed_up(self, model: PreTrainedModel) -> None:
        # Changing the class in place keeps the parameters, their names and ZeRO's hooks on them.
        model.model.visual.patch_embed.proj.__class__ = PatchProduct

    def positions(self, config: PreTrainedConfig, example: Example) -> Tensor:
        """Return three rows of positions: time, row and column. Text advances all three together."""
        order = torch.arange(len(example))
        positions = order.repeat(3, 1)
        if example.pixels:
            grid = example.pixels["image_grid_thw"][0, 1:] // config.vision_config.spatial_merge_size
            rows, columns = grid.tolist()
            start = int((example.input_ids == config.image_token_id).int().argmax())
            cell = order[: rows * columns]
            end = start + len(cell)
            positions[:, start:end] = start + torch.stack([cell * 0, cell // columns, cell % columns])
            positions[:, end:] += max(rows, columns) - len(cell)
        return positions[:, None]

    def vision_inputs(self, config: PreTrainedConfig, pixels: dict[str, Tensor]) -> dict[str, Any]:
        """Precompute what the tower would derive from the grid. It passes `cu_seqlens` on to its blocks unread."""
        grid = pixels["image_grid_thw"]
        return {
            "hidden_states": pixels["pixel_values"],
            "grid_thw": grid,
            "position_ids": get_vision_position_ids(grid, config.vision_config.spatial_merge_size),
            "cu_seqlens": Segments(grid.prod(1).tolist()),
        }

    def pack_vision(self, model: PreTrainedModel, compiler: Compiler) -> None:
        halves = compiler(_before_attention), compiler(_after_attention)
        for block in model.model.visual.blocks:
            block.forward = partial(_vision_block, *halves, block)

    def image_heads(self, config: PreTrainedConfig) -> tuple[int, int]:
        vision = config.vision_config
        return vision.num_heads, vision.hidden_size // vision.num_heads

    def image_features(self, model: PreTrainedModel, inputs: dict[str, Any]) -> list[Tensor]:
        seen = model.model.visual(**inputs, return_dict=True)
        return [seen.pooler_output, *seen.get("deepstack_features", ())]

    def tiny_parts(self, patch_size: int) -> tuple[dict[str, Any], dict[str, int]]:
        """Return the tiny processor's arguments, and the token ids for the config."""
        tokenizer = tiny_tokenizer(["<|im_start|>", *_VISION_TOKENS.values()], eos="<|im_end|>", pad="<|endoftext|>")
        image = "<|vision_start|><|image_pad|><|vision_end|>"
        parts = {
            "tokenizer": tokenizer,
            # White paper becomes zero. Otherwise it outweighs the ink, and a model this small ignores the image.
            "image_processor": Qwen2VLImageProcessor(patch_size=patch_size, image_mean=[1.0] * 3, image_std=[0.25] * 3),
            "chat_template": tiny_template(image=image, turn="<|im_start|>", end="<|im_end|>"),
        }
        return parts, {name: tokenizer.convert_tokens_to_ids(token) for name, token in _VISION_TOKENS.items()}
