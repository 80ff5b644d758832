"""What a model family has to say for itself. Everything else is shared."""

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

# Takes a function of modules and tensors, and gives one that computes the same.
Compiler = Callable[[Callable], Callable]


def uncompiled(function: Callable) -> Callable:
    return function


def vision_layers(model: PreTrainedModel) -> list[nn.Module]:
    text, modules = set(model.get_decoder().layers), model.get_encoder("image").modules()
    return [module for module in modules if isinstance(module, GradientCheckpointingLayer) and module not in text]


@dataclass(frozen=True, slots=True)
class ImageWork:
    """What an image turns into."""

    # Tokens in the language model's input.
    tokens: int
    # Patches through the vision tower, and how many of them each one attends to.
    patches: int
    patches_attended: int


class Family(ABC):
    # The tokens that end decoding. The first closes a turn, and so ends every answer in training.
    stop_tokens: tuple[str, ...]
    # Numbers that a packed layer keeps for the backward pass, for each input and output of its matrices. A test
    # holds this against what autograd really saves.
    kept_per_feature = 1.25
    # The same for a compiled layer, for each output of its matrices.
    kept_per_compiled_output = 1.25
    # Whether tests hold the packed forward pass and padded batches to the stock model.
    is_known = True
    auto_class: Any = AutoModelForImageTextToText

    @abstractmethod
    def tiny(self) -> tuple[PreTrainedConfig, ProcessorMixin]:
        """The real classes at a size that runs in milliseconds."""

    @abstractmethod
    def set_resolution(self, processor: ProcessorMixin, resolution: dict[str, int]) -> None:
        """Put the resolution into the processor's own settings, so that an export carries it."""

    @abstractmethod
    def image_work(self, config: PreTrainedConfig, processor: ProcessorMixin, width: int, height: int) -> ImageWork:
        """What an image of this size turns into, without looking at its pixels."""

    @abstractmethod
    def seen_size(self, processor: ProcessorMixin, width: int, height: int) -> tuple[int, int] | None:
        """The width and height that the page is scaled to, in the model's sharpest view of it. None if unknown."""

    def cell_px(self, processor: ProcessorMixin) -> int | None:
        """The side of the squares that a page is paid for in. None if a smaller page is not known to cost less."""
        return None

    def stops(self, processor: ProcessorMixin) -> tuple[str, ...]:
        return self.stop_tokens

    def repair_config(self, config: PreTrainedConfig) -> None:  # noqa: B027
        """Correct what the published config gets wrong."""

    def randomise(self, model: PreTrainedModel) -> None:  # noqa: B027
        """Finish a tiny model's random start where transformers leaves it blind."""

    def speed_up(self, model: PreTrainedModel) -> None:  # noqa: B027
        """Swap in faster arithmetic that gives the same results from the same weights."""

    def join_pixels(self, examples: Sequence[Example]) -> dict[str, Tensor]:
        images = [example.pixels for example in examples if example.pixels]
        return {name: torch.cat([image[name] for image in images]) for name in (images[0] if images else ())}

    # The rest is for `packed`.

    def positions(self, config: PreTrainedConfig, example: Example) -> Tensor:
        """What the rotary embedding takes for a page alone in a batch of one."""
        return torch.arange(len(example))[None]

    def vision_inputs(self, config: PreTrainedConfig, pixels: dict[str, Tensor]) -> dict[str, Any]:
        """What `see` takes. This runs in the loader."""
        return dict(pixels)

    def pack_vision(self, model: PreTrainedModel, compiler: Compiler) -> None:
        """Make the vision tower take `vision_inputs`. One that sees fixed squares keeps its stock layers."""
        if self.is_known and (layers := vision_layers(model)):
            forward = compiler(_stock_forward)
            for layer in layers:
                layer.forward = partial(forward, layer)

    def image_heads(self, config: PreTrainedConfig) -> tuple[int, int] | None:
        """If the tower attends over whole images through `Segments`, the number of its heads and their channels."""
        return None

    def see(self, model: PreTrainedModel, inputs: dict[str, Any]) -> list[Tensor]:
        """A row for each image token; then any that are added to those tokens after each of the first layers."""
        features = model.model.get_image_features(**inputs, return_dict=True).pooler_output
        return [features.flatten(0, -2) if isinstance(features, Tensor) else torch.cat(features)]

    def rotations(self, decoder: Any, hidden: Tensor, positions: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Each layer's cosines and sines."""
        return [decoder.rotary_emb(hidden, positions)] * len(decoder.layers)

    def finish_layer(self, layer: Any, hidden: Tensor, attended: Tensor) -> Tensor:
        """What a layer does after its attention."""
        hidden = hidden + attended
        return hidden + layer.mlp(layer.post_attention_layernorm(hidden))

    def rms_norm(self, norm: Any, hidden: Tensor) -> Tensor:
        """One kernel on CUDA, where the stock module runs eight and keeps a copy in fp32."""
        return torch.rms_norm(hidden, hidden.shape[-1:], norm.weight, norm.variance_epsilon)

    def two_way_blocks(self, example: Example) -> Tensor | None:
        """A number a token, equal and positive for tokens that see each other both ways; None if none do."""
        return None


def _stock_forward(layer: nn.Module, *inputs: Any, **named: Any) -> Any:
    return type(layer).forward(layer, *inputs, **named)


def family_named(name: str) -> Family:
    family: Family = importlib.import_module(f"jdococr.models.families.{name}").FAMILY
    return family
