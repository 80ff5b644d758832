"""Embedding crops as unit vectors, with SSCD or with an image model from the hub."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps

from jdococr.errors import UserError, first_line
from jdococr.figures.settings import is_sscd
from jdococr.models.machine import Machine
from jdococr.pages.images import picture_at, reduced

# These are ImageNet's statistics for each channel.
_MEAN, _STD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]


def _from_hub(path: str) -> Any:
    from transformers import AutoModel
    from transformers.utils import logging

    logging.disable_progress_bar()
    model, loaded = AutoModel.from_pretrained(path, use_safetensors=True, dtype=torch.float32, output_loading_info=True)
    if loaded["missing_keys"]:  # A ViT classifier has no pooler, for example, so that would be random on each load.
        raise ValueError(f"it has no weights for {min(loaded['missing_keys'])}")
    return getattr(model, "vision_model", model)


class Embedder:
    """Embeds crops in grey with their contrast stretched, because two copies of a book age differently."""

    def __init__(self, model: str) -> None:
        self._device, self._sscd = Machine.here().device, is_sscd(model)
        try:
            if self._sscd:
                self._model, self._side = torch.jit.load(Path(model).expanduser(), self._device).eval(), 320
            else:
                self._model = _from_hub(str(Path(model).expanduser())).to(self._device)
                config = self._model.config
                self._side = 112 if config.model_type == "dinov2" else getattr(config, "image_size", 224)
        except (OSError, ValueError, RuntimeError, ImportError) as error:
            raise UserError(f"{model} does not load ({first_line(error)}); check duplicates.model") from None

    @torch.inference_mode()
    def __call__(self, crops: Sequence[Path]) -> np.ndarray:
        greys = (reduced(picture_at(crop), 4 * self._side**2) for crop in crops)
        squares = (grey.resize((self._side, self._side), Image.Resampling.BILINEAR) for grey in greys)
        pixels = torch.from_numpy(np.array([ImageOps.autocontrast(square, 1) for square in squares]))[:, None] / 255
        pixels = ((pixels - _MEAN) / _STD).to(self._device)
        vectors = self._model(pixels) if self._sscd else self._model(pixel_values=pixels).pooler_output
        return torch.nn.functional.normalize(vectors.flatten(1).float()).half().cpu().numpy()
