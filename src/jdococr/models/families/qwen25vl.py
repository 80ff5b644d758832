"""Qwen2.5-VL: a token for each 28 px square, and a vision tower that mostly attends within windows."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import (
    PreTrainedConfig,
    PreTrainedModel,
    ProcessorMixin,
    Qwen2_5_VLConfig,
    Qwen2_5_VLProcessor,
    Qwen2VLVideoProcessor,
)

from jdococr.internals.transformers import get_vision_window_index
from jdococr.models.attention import Segments
from jdococr.models.cost import GEMM_MULTIPLE
from jdococr.models.families.qwen import Qwen
from jdococr.models.tiny import tiny_text


class PaddedOutput(nn.Linear):
    """Pads its output with zeros, up to a width that the fast matrix kernels take."""

    def forward(self, hidden: Tensor) -> Tensor:
        extra = -self.out_features % GEMM_MULTIPLE
        weight, bias = nn.functional.pad(self.weight, (0, 0, 0, extra)), nn.functional.pad(self.bias, (0, extra))
        return nn.functional.linear(hidden, weight, bias)


class PaddedInput(nn.Linear):
    """Takes the padded input that `PaddedOutput` gives."""

    def forward(self, hidden: Tensor) -> Tensor:
        weight = nn.functional.pad(self.weight, (0, -self.in_features % GEMM_MULTIPLE))
        return nn.functional.linear(hidden, weight, self.bias)


class Qwen25VL(Qwen):
    def tiny(self) -> tuple[PreTrainedConfig, ProcessorMixin]:
        parts, token_ids = self.tiny_parts(patch_size=14)
        rope = {"rope_type": "default", "rope_theta": 10000.0, "mrope_section": [2, 3, 3]}
        text = tiny_text(parts["tokenizer"], rope_parameters=rope)
        vision = {"depth": 2, "hidden_size": 32, "intermediate_size": 64, "num_heads": 2, "fullatt_block_indexes": [1]}
        config = Qwen2_5_VLConfig(
            text_config=text, vision_config={**vision, "out_hidden_size": text["hidden_size"]}, **token_ids
        )
        return config, Qwen2_5_VLProcessor(**parts, video_processor=Qwen2VLVideoProcessor())

    def speed_up(self, model: PreTrainedModel) -> None:
        """Pad the vision MLP, whose published width of 3,420 is slow. An MLP with LoRA adapters is left as it is."""
        super().speed_up(model)
        for mlp in (block.mlp for block in model.model.visual.blocks):
            if type(mlp.up_proj) is nn.Linear and mlp.up_proj.out_features % GEMM_MULTIPLE:
                mlp.gate_proj.__class__ = mlp.up_proj.__class__ = PaddedOutput
                mlp.down_proj.__class__ = PaddedInput

    def patches_attended(self, config: PreTrainedConfig, patches: int) -> int:
        vision = config.vision_config
        full_layers = len(vision.fullatt_block_indexes)
        window = min(patches, (vision.window_size // vision.patch_size) ** 2)
        return int((full_layers * patches + (vision.depth - full_layers) * window) // vision.depth)

    def vision_inputs(self, config: PreTrainedConfig, pixels: dict[str, Tensor]) -> dict[str, Any]:
        """Also sort each image's windows by size. They come in at most four sizes, and so take four calls a layer."""
        vision, merge_size = config.vision_config, config.vision_config.spatial_merge_size
        windows: list[Tensor] = []
        start = 0
        for grid in pixels["image_grid_thw"].split(1):
            order, ends = get_vision_window_index(grid, merge_size, vision.window_size, vision.patch_size)
            windows += sorted((start + order).split((ends.diff() // merge_size**2).tolist()), key=len)
            start += len(order)
        segments = Segments([len(window) * merge_size**2 for window in windows])
        windowing = {"window_index": torch.cat(windows), "cu_window_seqlens": segments}
        return super().vision_inputs(config, pixels) | windowing


FAMILY = Qwen25VL()
