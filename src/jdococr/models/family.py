"""The interface of a model family, which holds all that differs from one model to another."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModelForImageTextToText, PreTrainedConfig, PreTrainedModel, ProcessorMixin
from transformers.modeling_layers import GradientCheckpointingLayer

from jdococr.models.example import Example

# A compiler takes a function of modules and tensors, and returns one that computes the same.
Compiler = Callable[[Callable], Callable]


def uncompiled(function: Callable) -> Callable:
    return function


def vision_layers(model: PreTrainedModel) -> list[nn.Module]:
    text, modules = set(model.get_decoder().layers), model.get_encoder("image").modules()
    return [module for module in modules if isinstance(module, GradientCheckpointingLayer) and module not in text]


@dataclass(frozen=True, slots=True)
class ImageWork:
    """The tokens and patches that an image turns into."""

    # The image takes this many tokens of the language model's input.
    tokens: int
    # The vision tower takes this many patches, and each attends to `patches_attended` of them.
    patches: int
    patches_attended: int


class Family(ABC):
    # These tokens end decoding. The first closes a turn, and so ends every answer in training.
    stop_tokens: tuple[str, ...]
    # A packed layer saves this many numbers for the backward pass, for each input and output of its matrices. A test
    # compares this with what autograd really saves.
    saved_per_feature = 1.25
    # A compiled layer saves this many for each output of its matrices.
    saved_per_compiled_output = 1.25
    # This is true if tests compare the family's packed forward pass and padded batches with the stock model.
    is_known = True
    auto_class: Any = AutoModelForImageTextToText
    # The pixels of several pages are joined along this dimension.
    pixels_join_dim = 0

    @abstractmethod
    def tiny(self) -> tuple[PreTrainedConfig, ProcessorMixin]:
        """Return the real config and processor classes, at a size that runs in milliseconds."""

    @abstractmethod
    def set_resolution(self, processor: ProcessorMixin, resolution: dict[str, int]) -> None:
        """Put the resolution into the processor's own settings, so that an export carries it."""

    @abstractmethod
    def image_work(self, config: PreTrainedConfig, processor: ProcessorMixin, width: int, height: int) -> ImageWork:
        """Return what an image of this size turns into, without looking at its pixels."""

    @abstractmethod
    def seen_size(self, processor: ProcessorMixin, width: int, height: int) -> tuple[int, int] | None:
        """Return the width and height that the page is scaled to in the model's sharpest view, or None if unknown."""

    def cell_px(self, processor: ProcessorMixin) -> int | None:
        """Return the side of the squares that tokens are counted in, or None if a smaller page may not cost less."""
        return None

    def stops(self, processor: ProcessorMixin) -> tuple[str, ...]:
        return self.stop_tokens

    def repair_config(self, config: PreTrainedConfig) -> None:  # noqa: B027
        """Correct what the published config gets wrong."""

    def randomise(self, model: PreTrainedModel) -> None:  # noqa: B027
        """Initialise those weights of a tiny model that transformers leaves unable to pass the image on."""

    def speed_up(self, model: PreTrainedModel) -> None:  # noqa: B027
        """Swap in faster arithmetic that gives the same results from the same weights."""

    def join_pixels(self, examples: Sequence[Example]) -> dict[str, Tensor]:
        images = [example.pixels for example in examples if example.pixels]
        names = images[0] if images else ()
        return {name: torch.cat([image[name] for image in images], self.pixels_join_dim) for name in names}

    # The methods below are for sequence packing; see `packed`.

    def positions(self, config: PreTrainedConfig, example: Example) -> Tensor:
        """Return the position ids that the rotary embedding takes for a page alone in a batch of one."""
        return torch.arange(len(example))[None]

    def vision_inputs(self, config: PreTrainedConfig, pixels: dict[str, Tensor]) -> dict[str, Any]:
        """Return the inputs of `image_features`. This runs in the data loader."""
        return dict(pixels)

    def pack_vision(self, model: PreTrainedModel, compiler: Compiler) -> None:
        """Make the vision tower take `vision_inputs`. A tower of fixed squares keeps its stock layers."""
        if self.is_known and (layers := vision_layers(model)):
            forward = compiler(_stock_forward)
            for layer in layers:
                layer.forward = partial(forward, layer)

    def image_heads(self, config: PreTrainedConfig) -> tuple[int, int] | None:
        """Return the number and size of the tower's heads, if it attends over whole images through `Segments`."""
        return None

    def image_features(self, model: PreTrainedModel, inputs: dict[str, Any]) -> list[Tensor]:
        """Return the image tokens' embeddings, and then any features that are added to them after the first layers."""
        features = model.model.get_image_features(**inputs, return_dict=True).pooler_output
        return [features.flatten(0, -2) if isinstance(features, Tensor) else torch.cat(features)]

    def rotations(self, decoder: Any, hidden: Tensor, positions: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Return each layer's rotary cosines and sines."""
        return [decoder.rotary_emb(hidden, positions)] * len(decoder.layers)

    def finish_layer(self, layer: Any, hidden: Tensor, attended: Tensor) -> Tensor:
        """Run the part of a layer that follows its attention."""
        hidden = hidden + attended
        return hidden + layer.mlp(layer.post_attention_layernorm(hidden))

    def rms_norm(self, norm: Any, hidden: Tensor) -> Tensor:
        """Apply the norm in one CUDA kernel. The stock module runs eight, and saves a copy in fp32."""
        return nn.functional.rms_norm(hidden, hidden.shape[-1:], norm.weight, norm.variance_epsilon)

    def bidirectional_blocks(self, example: Example) -> Tensor | None:
        """Return each token's block, from 1 for blocks that attend both ways and else 0, or None if there are none."""
        return None


def _stock_forward(layer: nn.Module, *inputs: Any, **kwargs: Any) -> Any:
    return type(layer).forward(layer, *inputs, **kwargs)


def family_named(name: str) -> Family:
    return importlib.import_module(f"jdococr.models.families.{name}").FAMILY
