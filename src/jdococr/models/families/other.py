"""Any other image-text-to-text model of transformers. Its processor is asked for what a family would know."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image
from transformers import PreTrainedConfig, ProcessorMixin

from jdococr.errors import UserError
from jdococr.models.family import Family, ImageWork

_NO_THINKING = "{%- set enable_thinking = false -%}"
_ANSWER = "答え"
# Measuring a size takes as long as encoding a page, so sizes are rounded up to this many steps in each doubling.
_SIZES_PER_OCTAVE = 12


class Other(Family):
    is_known = False

    def tiny(self) -> tuple[PreTrainedConfig, ProcessorMixin]:
        raise UserError("only our own families have a tiny size; choose one with model=")

    def stops(self, processor: ProcessorMixin) -> tuple[str, ...]:
        """Return the special token that the chat template puts after an answer, and the tokenizer's end token."""
        tokenizer = getattr(processor, "tokenizer", processor)
        turns = [self.turn(role, _ANSWER) for role in ("user", "assistant")]
        after = processor.apply_chat_template(turns, tokenize=False).rpartition(_ANSWER)[2].lstrip()
        closers = [token for token in tokenizer.get_added_vocab() if token.strip() and after.startswith(token)]
        return tuple(dict.fromkeys(filter(None, [max(closers, key=len, default=None), tokenizer.eos_token])))

    def turn(self, role: str, text: str) -> dict[str, object]:
        return {"role": role, "content": [{"type": "text", "text": text}]}

    def set_resolution(self, processor: ProcessorMixin, resolution: dict[str, int]) -> None:
        # Transcribing needs no reasoning. The switch goes into the template itself, so that an export carries it.
        template = processor.chat_template or ""
        if "enable_thinking" in template and not template.startswith(_NO_THINKING):
            processor.chat_template = _NO_THINKING + template
        images = getattr(processor, "image_processor", None)
        for key, pixels in resolution.items():
            if not (images and hasattr(images, "merge_size") and images.size.longest_edge):
                raise UserError(f"model.{key} is for models that scale a page as Qwen does; leave it out")
            setattr(images.size, "shortest_edge" if key == "min_pixels" else "longest_edge", pixels)

    def image_work(self, config: PreTrainedConfig, processor: ProcessorMixin, width: int, height: int) -> ImageWork:
        """Return an estimate that may be too high, but is never too low."""
        tokens, pixels = _measure(processor, _rounded(width), _rounded(height))
        vision = getattr(config, "vision_config", None)
        patch = np.ravel(getattr(vision, "patch_size", 16))[-1] ** 2 * getattr(vision, "temporal_patch_size", 1)
        return ImageWork(tokens, int(pixels // patch), int(pixels // patch))

    def seen_size(self, processor: ProcessorMixin, width: int, height: int) -> tuple[int, int] | None:
        return _grid_size(processor, width, height) if self.cell_px(processor) else None

    def cell_px(self, processor: ProcessorMixin) -> int | None:
        """Return the cell size for models that keep a page's shape as Qwen does, and report their grid of patches."""
        images: Any = getattr(processor, "image_processor", None)
        has_grid = hasattr(images, "merge_size") and "image_grid_thw" in images.model_input_names
        return int(images.patch_size * images.merge_size) if has_grid else None


@lru_cache(maxsize=4096)
def _grid_size(processor: ProcessorMixin, width: int, height: int) -> tuple[int, int]:
    images = processor.image_processor
    _, rows, columns = images([Image.new("RGB", (width, height))], return_tensors="pt")["image_grid_thw"][0].tolist()
    return columns * images.patch_size, rows * images.patch_size


def _rounded(px: int) -> int:
    return math.ceil(2 ** (math.ceil(math.log2(px) * _SIZES_PER_OCTAVE) / _SIZES_PER_OCTAVE))


@lru_cache(maxsize=4096)
def _measure(processor: ProcessorMixin, width: int, height: int) -> tuple[int, int]:
    """Return the numbers of tokens and of pixels in a turn that holds only an image of this size."""
    turn = processor.apply_chat_template([{"role": "user", "content": [{"type": "image"}]}], tokenize=False)
    inputs = processor(text=[turn], images=[[Image.new("RGB", (width, height))]], return_tensors="pt")
    numbers = max(value.numel() for value in inputs.values() if value.is_floating_point())
    return inputs["input_ids"].size(1), numbers // 3


FAMILY = Other()
