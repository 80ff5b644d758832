"""InternVL3: the page as a grid of square tiles and a thumbnail, read by a Qwen2 language model."""

from transformers import (
    GotOcr2ImageProcessor,
    InternVLConfig,
    InternVLProcessor,
    InternVLVideoProcessor,
    PreTrainedConfig,
    ProcessorMixin,
)

from jdococr.internals.transformers import get_optimal_tiled_canvas
from jdococr.models.family import Family, ImageWork
from jdococr.models.tiny import tiny_template, tiny_text, tiny_tokenizer, tiny_vision


class InternVL3(Family):
    stop_tokens = ("<|im_end|>", "<|endoftext|>")
    text_model_type = "qwen2"

    def tiny(self) -> tuple[PreTrainedConfig, ProcessorMixin]:
        tokenizer = tiny_tokenizer(
            ["<|im_start|>"],
            eos="<|im_end|>",
            pad="<|endoftext|>",
            start_image_token="<img>",
            end_image_token="</img>",
            context_image_token="<IMG_CONTEXT>",
            video_token="<video>",
        )
        config = InternVLConfig(
            text_config=tiny_text(tokenizer, model_type=self.text_model_type, head_dim=16),
            vision_config=tiny_vision(image_size=112, patch_size=14),
            image_token_id=tokenizer.context_image_token_id,
            image_seq_length=16,
        )
        processor = InternVLProcessor(
            image_processor=GotOcr2ImageProcessor(size={"height": 112, "width": 112}),
            tokenizer=tokenizer,
            video_processor=InternVLVideoProcessor(),
            image_seq_length=config.image_seq_length,
            chat_template=tiny_template(image="<IMG_CONTEXT>", turn="<|im_start|>", end="<|im_end|>"),
        )
        return config, processor

    def repair_config(self, config: PreTrainedConfig) -> None:
        # The published configs leave this out, and transformers' default would overwrite their untied head.
        config.tie_word_embeddings = config.text_config.tie_word_embeddings

    def set_resolution(self, processor: ProcessorMixin, resolution: dict[str, int]) -> None:
        # As published, the image processor tiles only when the whole processor tells it to.
        processor.image_processor.crop_to_patches = True
        processor.image_processor.max_patches = resolution["max_tiles"]

    def image_work(self, config: PreTrainedConfig, processor: ProcessorMixin, width: int, height: int) -> ImageWork:
        tiles = processor.image_processor.get_number_of_image_patches(height, width, {})
        vision = config.vision_config
        tile_patches = (vision.image_size[0] // vision.patch_size[0]) ** 2 + 1
        return ImageWork(tiles * processor.image_seq_length, tiles * tile_patches, tile_patches)

    def seen_size(self, processor: ProcessorMixin, width: int, height: int) -> tuple[int, int]:
        images = processor.image_processor
        tile = images.size.height, images.size.width
        columns, rows = get_optimal_tiled_canvas((height, width), tile, images.min_patches, images.max_patches)
        return columns * images.size.width, rows * images.size.height

    def cell_px(self, processor: ProcessorMixin) -> int:
        return int(processor.image_processor.size.width)


FAMILY = InternVL3()
