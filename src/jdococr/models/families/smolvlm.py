"""SmolVLM: small enough for a CPU. The page becomes square tiles and an overview."""

from transformers import (
    Idefics3Config,
    Idefics3ImageProcessor,
    Idefics3ImageProcessorPil,
    Idefics3Processor,
    PreTrainedConfig,
    ProcessorMixin,
)

from jdococr.errors import UserError
from jdococr.internals.transformers import is_torchvision_greater_or_equal
from jdococr.models.family import Family, ImageWork
from jdococr.models.tiny import tiny_template, tiny_text, tiny_tokenizer, tiny_vision

# The tokenizer has position markers for this many rows and columns.
_MAX_TILES_PER_SIDE = 6
# Each tile has two markers before it, and at most one line break after it.
_MARKERS_PER_TILE = 3


class SmolVLM(Family):
    stop_tokens = ("<end_of_utterance>",)
    # All tiles go in one row. The model assigns them to the image tokens in order, so none is ever padded.
    pixels_join_dim = 1

    def tiny(self) -> tuple[PreTrainedConfig, ProcessorMixin]:
        numbers = range(1, _MAX_TILES_PER_SIDE + 1)
        markers = ["<fake_token_around_image>", "<image>", "<global-img>"]
        markers += [f"<row_{row}_col_{column}>" for row in numbers for column in numbers]
        tokenizer = tiny_tokenizer(markers, bos="<|im_start|>", eos="<end_of_utterance>", pad="<|im_end|>")
        config = Idefics3Config(
            text_config=tiny_text(tokenizer, model_type="llama"),
            vision_config=tiny_vision(image_size=64, patch_size=16),
            image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
            pad_token_id=tokenizer.pad_token_id,
            scale_factor=2,
        )
        template = tiny_template(start="<|im_start|>", image="<image>", turn="", end="<end_of_utterance>")
        # Before 0.27 torchvision has no Lanczos filter, and transformers then loads a saved model with Pillow's.
        kind = Idefics3ImageProcessor if is_torchvision_greater_or_equal("0.27") else Idefics3ImageProcessorPil
        images = kind(max_image_size={"longest_edge": 64})
        return config, Idefics3Processor(images, tokenizer, image_seq_len=4, chat_template=template)

    def set_resolution(self, processor: ProcessorMixin, resolution: dict[str, int]) -> None:
        if resolution["max_tiles_per_side"] > _MAX_TILES_PER_SIDE:
            raise UserError(f"model.max_tiles_per_side is too large for smolvlm; give at most {_MAX_TILES_PER_SIDE}")
        images = processor.image_processor
        images.do_image_splitting = True
        images.size.longest_edge = resolution["max_tiles_per_side"] * images.max_image_size["longest_edge"]

    def image_work(self, config: PreTrainedConfig, processor: ProcessorMixin, width: int, height: int) -> ImageWork:
        tiles = max(1, processor.image_processor.get_number_of_image_patches(height, width, {})[0])
        tile_patches = (config.vision_config.image_size // config.vision_config.patch_size) ** 2
        return ImageWork(tiles * (processor.image_seq_len + _MARKERS_PER_TILE), tiles * tile_patches, tile_patches)

    def seen_size(self, processor: ProcessorMixin, width: int, height: int) -> tuple[int, int]:
        _, rows, columns = processor.image_processor.get_number_of_image_patches(height, width, {})
        tile_px = self.cell_px(processor)
        return max(1, columns) * tile_px, max(1, rows) * tile_px

    def cell_px(self, processor: ProcessorMixin) -> int:
        return int(processor.image_processor.max_image_size["longest_edge"])


FAMILY = SmolVLM()
