"""Whether packed pages get the loss that the stock model gives them, under the transformers that is installed."""

from collections.abc import Sequence

import torch
from PIL import Image
from transformers import PreTrainedModel

from jdococr.errors import first_line
from jdococr.models.batches import to_device
from jdococr.models.encoder import Encoder
from jdococr.models.example import Example
from jdococr.models.load import load_encoder, load_model
from jdococr.models.settings import ModelSettings
from jdococr.models.spec import OTHER, TEXT, family_names, resolve
from jdococr.train.loss import Objective, PackedLoss, PlainLoss

# On a token's log-probability in fp32. In bf16 rounding would hide a real difference.
_TOLERANCE = 2e-4
# Two made-up pages of different shapes, with their labels.
_PAGES = {(64, 130): "縦書きの文書を、上から下へ読む。", (100, 70): "よこがき"}


def why_tiny_model_differs(encoder: Encoder) -> str | None:
    """A family's tiny model runs the same code as its large ones, so a fraction of a second on a CPU checks them all.

    A model of no family has no tiny size, and is compared on its own weights once those are loaded.
    """
    if encoder.spec.family == OTHER:
        return None
    names = family_names() if encoder.spec.family == TEXT else [encoder.spec.family]
    for tiny in (load_encoder(resolve(ModelSettings(name, size="tiny"))) for name in names):
        # A language model is checked inside the family that is built on it.
        if len(names) == 1 or tiny.config.get_text_config().model_type == encoder.config.model_type:
            images = [Image.effect_mandelbrot(size, (-2, -1, 1, 1), 30).convert("RGB") for size in _PAGES]
            examples = [tiny.encode(image, label) for image, label in zip(images, _PAGES.values(), strict=True)]
            return why_packed_differs(load_model(tiny, torch.float32), tiny, examples)
    return None


@torch.no_grad()
def why_packed_differs(model: PreTrainedModel, encoder: Encoder, examples: Sequence[Example]) -> str | None:
    """Compare the packed row with the stock model, which takes a page at a time. The model is left packed."""

    def losses(objective: Objective, micro_batches: list) -> torch.Tensor:
        batches = (to_device(objective.batch(encoder, one), model.device) for one in micro_batches)
        return torch.cat([objective.eval().by_token(**inputs) for inputs in batches])

    expected = losses(PlainLoss(model, encoder), [[example] for example in examples])
    try:
        gap = (losses(PackedLoss(model, encoder), [examples]) - expected).abs().max().item()
    except Exception as error:  # a model or a release that nobody has tried may fail in any way
        return f"packing fails on it ({first_line(error)})"
    return None if gap < _TOLERANCE else f"packing changes a token's log-probability by {gap:.1g}"
