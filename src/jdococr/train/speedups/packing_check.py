"""The check that sequence packing gives the stock model's loss, with the installed version of transformers."""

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
from jdococr.train.data.loader import MicroBatchEncoder
from jdococr.train.data.plan import TrainPlan
from jdococr.train.loss import Objective, PackedLoss, PlainLoss

# This limits the error of a token's log-probability in fp32. In bf16, rounding would hide a real difference.
_TOLERANCE = 2e-4
# These are two made-up pages of different shapes, with their labels.
_PAGES = {(64, 130): "縦書きの文書を、上から下へ読む。", (100, 70): "よこがき"}
# The check on real weights needs them in fp32, and room for one micro-batch.
_BYTES_PER_PARAMETER = 5


def why_tiny_model_differs(encoder: Encoder) -> str | None:
    """Check the family's tiny model, which runs the same code as its large ones in a fraction of a second on a CPU.

    A model of no family has no tiny size. `why_real_model_differs` checks it once its weights can be loaded.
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


def why_real_model_differs(plan: TrainPlan, source: MicroBatchEncoder, seed: int, device: torch.device) -> str | None:
    """Check the job's own weights, on its largest page and on those with the smallest and the largest image."""
    if plan.memory.cost.parameters * _BYTES_PER_PARAMETER > plan.memory.placement.usable_bytes:
        return "the model is too large to be compared in fp32 on one device"
    by_image = sorted(range(len(plan.sizes)), key=lambda page: plan.sizes[page].image.tokens)
    examples = [one.cast(torch.float32) for one in source.examples([by_image[0], by_image[-1], plan.largest_page])]
    return why_packed_differs(load_model(source.encoder, torch.float32, seed, device), source.encoder, examples)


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
