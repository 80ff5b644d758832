"""What a page costs a model in arithmetic and in memory, worked out from the model's shapes alone."""

from dataclasses import dataclass

from torch import nn
from transformers import PreTrainedModel
from transformers.modeling_layers import GradientCheckpointingLayer

from jdococr.models.family import Family, ImageWork


@dataclass(frozen=True, slots=True)
class PageSize:
    tokens: int
    label_tokens: int
    image: ImageWork


@dataclass(frozen=True)
class Tower:
    """A stack of like transformer layers."""

    layers: int
    width: int
    # Of one layer: the weights of its matrices, and the numbers it keeps of each token for the backward pass.
    weights: int
    kept: float

    @classmethod
    def of(cls, layers: list[nn.Module], kept_per_feature: float) -> "Tower":
        matrices = [module for layer in layers[:1] for module in layer.modules() if isinstance(module, nn.Linear)]
        weights = sum(matrix.in_features * matrix.out_features for matrix in matrices)
        features = sum(matrix.in_features + matrix.out_features for matrix in matrices)
        width = min((matrix.in_features for matrix in matrices), default=0)
        return cls(len(layers), width, weights, features * kept_per_feature)

    def flops(self, tokens: int, attended: float) -> float:
        """Forward and backward: 6 a weight, and 12 for each channel of each token attended to."""
        return self.layers * tokens * (6 * self.weights + 12 * self.width * attended)

    def activations(self, tokens: int, checkpointed_share: float) -> float:
        """Numbers kept for the backward pass. A checkpointed layer keeps its input, and is redone one at a time."""
        redone = checkpointed_count(self.layers, checkpointed_share)
        kept = self.layers - redone + min(1, redone)
        return tokens * (kept * self.kept + redone * self.width)


@dataclass(frozen=True)
class ModelCost:
    parameters: int
    text: Tower
    vision: Tower
    vocabulary: int

    @classmethod
    def of(cls, model: PreTrainedModel, family: Family) -> "ModelCost":
        text, vision = tower_layers(model)
        towers = Tower.of(text, family.kept_per_feature), Tower.of(vision, Family.kept_per_feature)
        return cls(model.num_parameters(), *towers, model.get_output_embeddings().out_features)

    def flops(self, page: PageSize) -> float:
        """The arithmetic that training on a page needs: no padding, no recomputing, logits for the label alone."""
        head = 6 * self.text.width * self.vocabulary * page.label_tokens
        vision = self.vision.flops(page.image.patches, page.image.patches_attended)
        unread = 6 * self.text.weights * (page.tokens - page.label_tokens)  # the prompt's part of the last layer
        return vision + self.text.flops(page.tokens, page.tokens / 2) - unread + head

    def activations(self, page: PageSize, checkpointed_share: float) -> float:
        vision = self.vision.activations(page.image.patches, checkpointed_share)
        return vision + self.text.activations(page.tokens, checkpointed_share)


def tower_layers(model: PreTrainedModel) -> tuple[list[nn.Module], list[nn.Module]]:
    """The language model's layers, and the vision tower's."""
    text = list(model.get_decoder().layers)
    modules = model.get_encoder("image").modules()
    layers = [module for module in modules if isinstance(module, GradientCheckpointingLayer)]
    return text, [layer for layer in layers if layer not in text]


def checkpointed_count(layers: int, share: float) -> int:
    return round(layers * share)
