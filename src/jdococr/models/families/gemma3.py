"""Gemma 3: the page squeezed into one square, and crops of it if asked. A square's tokens see each other both ways."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import (
    Gemma3Config,
    Gemma3ImageProcessor,
    Gemma3Processor,
    PreTrainedConfig,
    PreTrainedModel,
    ProcessorMixin,
)

from jdococr.models.example import Example
from jdococr.models.family import Family, ImageWork
from jdococr.models.tiny import tiny_template, tiny_text, tiny_tokenizer, tiny_vision

# These are Gemma's defaults. A page that is closer to a square, or whose crops would be smaller, gets no crops.
_MIN_RATIO, _MIN_CROP_PX = 1.2, 256
# The processor adds at most this many tokens before the crops, and around each one.
_CROPS_PREFACE_TOKENS, _MARKERS_PER_CROP = 80, 8


class Gemma3(Family):
    # A turn does not end with the tokenizer's own end token.
    stop_tokens = ("<end_of_turn>", "<eos>")
    # A layer has six norms, each in fp32.
    saved_per_feature = 1.7
    # The norm after each branch also saves that branch's output.
    saved_per_compiled_output = 1.4

    def tiny(self) -> tuple[PreTrainedConfig, ProcessorMixin]:
        tokenizer = tiny_tokenizer(
            ["<start_of_turn>", "<end_of_turn>"],
            bos="<bos>",
            eos="<eos>",
            pad="<pad>",
            boi_token="<start_of_image>",
            eoi_token="<end_of_image>",
            image_token="<image_soft_token>",
        )
        # The window is shorter than any prompt, so that every run reaches past it.
        attention = {"sliding_window": 32, "layer_types": ["sliding_attention", "full_attention"]}
        config = Gemma3Config(
            text_config=tiny_text(tokenizer, head_dim=16, query_pre_attn_scalar=16, **attention),
            vision_config={**tiny_vision(image_size=112, patch_size=14), "vision_use_head": False},
            mm_tokens_per_image=16,
            boi_token_index=tokenizer.boi_token_id,
            eoi_token_index=tokenizer.eoi_token_id,
            image_token_index=tokenizer.image_token_id,
        )
        template = tiny_template(start="<bos>", image="<start_of_image>", turn="<start_of_turn>", end="<end_of_turn>")
        images = Gemma3ImageProcessor(size={"height": 112, "width": 112})
        return config, Gemma3Processor(images, tokenizer, template, image_seq_length=config.mm_tokens_per_image)

    def randomise(self, model: PreTrainedModel) -> None:
        # The projection starts at zero, which would hide the image altogether.
        nn.init.normal_(model.model.multi_modal_projector.mm_input_projection_weight, std=0.1)

    def set_resolution(self, processor: ProcessorMixin, resolution: dict[str, int]) -> None:
        settings = {
            "do_pan_and_scan": resolution["max_crops"] > 1,
            "pan_and_scan_max_num_crops": max(2, resolution["max_crops"]),
            "pan_and_scan_min_crop_size": _MIN_CROP_PX,
            "pan_and_scan_min_ratio_to_activate": _MIN_RATIO,
        }
        # The processor overrules its image processor, and is itself overruled only by the tokenizer's settings.
        processor.tokenizer.init_kwargs |= settings
        vars(processor.image_processor).update(settings)

    def image_work(self, config: PreTrainedConfig, processor: ProcessorMixin, width: int, height: int) -> ImageWork:
        patches = (config.vision_config.image_size // config.vision_config.patch_size) ** 2
        crops = _crop_count(processor, width, height)
        markers = crops and _CROPS_PREFACE_TOKENS + crops * _MARKERS_PER_CROP
        return ImageWork((1 + crops) * config.mm_tokens_per_image + markers, (1 + crops) * patches, patches)

    def seen_size(self, processor: ProcessorMixin, width: int, height: int) -> tuple[int, int]:
        side, crops = processor.image_processor.size.width, max(1, _crop_count(processor, width, height))
        return (crops * side, side) if width >= height else (side, crops * side)

    def bidirectional_blocks(self, example: Example) -> Tensor | None:
        if (marks := example.token_types.get("token_type_ids")) is None:
            return None
        starts = marks.diff(prepend=marks.new_zeros(1)) > 0
        return starts.cumsum(0) * marks

    def rotations(self, decoder: Any, hidden: Tensor, positions: Tensor) -> list[tuple[Tensor, Tensor]]:
        kinds = decoder.config.layer_types
        by_kind = {kind: decoder.rotary_emb(hidden, positions, kind) for kind in dict.fromkeys(kinds)}
        return [by_kind[kind] for kind in kinds]

    def finish_layer(self, layer: Any, hidden: Tensor, attended: Tensor) -> Tensor:
        hidden = hidden + layer.post_attention_layernorm(attended)
        return hidden + layer.post_feedforward_layernorm(layer.mlp(layer.pre_feedforward_layernorm(hidden)))

    def rms_norm(self, norm: Any, hidden: Tensor) -> Tensor:
        # The weight is stored minus one, and bf16 cannot hold the sum.
        weight = 1 + norm.weight.float()
        return nn.functional.rms_norm(hidden.float(), hidden.shape[-1:], weight, norm.eps).to(hidden.dtype)


def _crop_count(processor: ProcessorMixin, width: int, height: int) -> int:
    images = processor.image_processor
    if not images.do_pan_and_scan:
        return 0
    shape = torch.empty(height, width, device="meta")
    return len(images.pan_and_scan_batched(shape, _MIN_CROP_PX, images.pan_and_scan_max_num_crops, _MIN_RATIO))


FAMILY = Gemma3()
