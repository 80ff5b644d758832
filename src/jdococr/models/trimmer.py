"""`model.trim=true`: a page scaled as the model would scale it, with its blank paper cut out.

The result has a size that the model's own processor leaves as it is. So it needs no special settings, and a server
builds the same tokens and pixels from it as we do.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import torch
from PIL import Image
from torchvision.transforms.v2 import InterpolationMode
from torchvision.transforms.v2.functional import resize
from transformers import PreTrainedConfig, ProcessorMixin

from jdococr.models.family import Family
from jdococr.pages.trimming.cuts import Cuts, Size, trim_keeping_shape


@dataclass
class Trimmer:
    family: Family
    config: PreTrainedConfig
    processor: ProcessorMixin
    _sizes: dict[tuple[int, int, int], Size | None] = field(default_factory=dict)

    def __call__(self, image: Image.Image) -> Image.Image:
        """Return the image to give to the processor. A page that trimming does not help is returned as it is."""
        if not self.family.cell_px(self.processor):
            trimmed = trim_keeping_shape(image)
            return trimmed if self._tokens(trimmed.size) <= self._tokens(image.size) else image
        cuts = Cuts.find(self.scaled(image))
        size = self.size_for(cuts, image.size)
        return cuts.picture(size) if size else image

    def scaled(self, image: Image.Image) -> Image.Image:
        """Resize the page as the model would. torchvision is several times faster at this than Pillow."""
        size = self.family.seen_size(self.processor, *image.size) or image.size
        pixels = torch.from_numpy(np.array(image if image.mode == "RGB" else image.convert("RGB"))).permute(2, 0, 1)
        return Image.fromarray(resize(pixels, size[::-1], InterpolationMode.BICUBIC).permute(1, 2, 0).numpy())

    def size_for(self, cuts: Cuts, page_size: Size) -> Size | None:
        """Return the smallest size that holds the trimmed page, or None if that saves no tokens."""
        cell_px = self.family.cell_px(self.processor)
        assert cell_px
        columns, rows = (max(1, math.ceil(side / cell_px)) for side in cuts.min_size)
        key = columns, rows, max(cuts.page.size) // cell_px
        if key not in self._sizes:
            self._sizes[key] = self._smallest_unscaled(*key, cell_px)
        size = self._sizes[key]
        return size if size and self._tokens(size) < self._tokens(page_size) else None

    def _smallest_unscaled(self, min_columns: int, min_rows: int, limit: int, cell_px: int) -> Size | None:
        """Find the smallest grid that is not rescaled. Qwen enlarges a small area, and SmolVLM a short long side."""
        grids = [(columns, rows) for columns in range(min_columns, limit + 1) for rows in range(min_rows, limit + 1)]
        for columns, rows in sorted(grids, key=math.prod):
            size = columns * cell_px, rows * cell_px
            with suppress(ValueError):  # the processor refuses a very narrow strip
                if self.family.seen_size(self.processor, *size) == size:
                    return size
        return None

    def _tokens(self, size: Size) -> int:
        return self.family.image_work(self.config, self.processor, *size).tokens
