"""Qwen3-VL: a token for each 32 px square, with vision features also fed into the first layers."""

import math
from typing import Any

from torch import Tensor
from transformers import PreTrainedConfig, ProcessorMixin, Qwen3VLConfig, Qwen3VLProcessor, Qwen3VLVideoProcessor

from jdococr.internals.transformers import get_vision_interpolation_indices_and_weights
from jdococr.models.families.qwen import Qwen
from jdococr.models.tiny import tiny_text


class Qwen3VL(Qwen):
    def tiny(self) -> tuple[PreTrainedConfig, ProcessorMixin]:
        """Build a model that can just learn the demo's pages, whose few rows and columns need a short rotary period."""
        parts, token_ids = self.tiny_parts(patch_size=16)
        rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [6, 5, 5], "mrope_interleaved": True}
        sizes = {"hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 4, "head_dim": 32}
        vision = {
            "depth": 1,
            "hidden_size": 64,
            "intermediate_size": 128,
            "num_heads": 2,
            "out_hidden_size": sizes["hidden_size"],
            "num_position_embeddings": 64,
            "deepstack_visual_indexes": [0],
        }
        text = tiny_text(parts["tokenizer"], rope_parameters=rope, **sizes)
        config = Qwen3VLConfig(text_config=text, vision_config=vision, **token_ids)
        return config, Qwen3VLProcessor(**parts, video_processor=Qwen3VLVideoProcessor())

    def vision_inputs(self, config: PreTrainedConfig, pixels: dict[str, Tensor]) -> dict[str, Any]:
        vision = config.vision_config
        indices, weights = get_vision_interpolation_indices_and_weights(
            pixels["image_grid_thw"],
            num_grid_per_side=math.isqrt(vision.num_position_embeddings),
            mode="bilinear",
            align_corners=True,
            spatial_merge_size=vision.spatial_merge_size,
        )
        return super().vision_inputs(config, pixels) | {"interp_indices": indices, "interp_weights": weights}


FAMILY = Qwen3VL()
