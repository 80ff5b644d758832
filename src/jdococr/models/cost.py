"""What a page costs a model in arithmetic and in memory, worked out from the model's shapes alone."""

from dataclasses import dataclass, replace

from torch import nn
from transformers import PreTrainedModel

from jdococr.models.family import Family, ImageWork, vision_layers

# A GPU's fast bf16 kernels take only matrices whose rows are a multiple of this. Others run at about a third the speed.
GEMM_MULTIPLE = 8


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
    kept_if_compiled: float
    # If nothing in it or before it trains, it has no backward pass and keeps nothing.
    frozen: bool = False

    @classmethod
    def of(cls, layers: list[nn.Module], family: Family | type[Family]) -> "Tower":
        matrices = [module for layer in layers[:1] for module in layer.modules() if isinstance(module, nn.Linear)]
        weights = sum(matrix.in_features * matrix.out_features for matrix in matrices)
        features = sum(matrix.in_features + matrix.out_features for matrix in matrices)
        width = min((matrix.in_features for matrix in matrices), default=0)
        outputs = sum(matrix.out_features for matrix in matrices)
        kept = features * family.kept_per_feature, outputs * family.kept_per_compiled_output
        return cls(len(layers), width, weights, *kept)

    def flops(self, tokens: int, attended: float) -> float:
        """Forward and backward: 6 a weight, and 12 for each channel of each token attended to."""
        return self.layers * tokens * (6 * self.weights + 12 * self.width * attended) / (3 if self.frozen else 1)

    def activations(self, tokens: int, checkpointed_share: float, compiled: bool) -> float:
        """Numbers kept for the backward pass. A checkpointed layer keeps its input, and is redone one at a time."""
        if self.frozen:
            return 0
        redone = checkpointed_count(self.layers, checkpointed_share)
        kept = (self.layers - redone) * (self.kept_if_compiled if compiled else self.kept)
        # The layer whose backward pass is running has all its numbers, whatever it kept.
        return tokens * (kept + redone * self.width + (self.kept if redone or compiled else 0))


@dataclass(frozen=True)
class ModelCost:
    parameters: int
    text: Tower
    vision: Tower
    vocabulary: int
    head_trains: bool = True

    @classmethod
    def of(cls, model: PreTrainedModel, family: Family) -> "ModelCost":
        text, vision = tower_layers(model)
        seeing = Tower.of(vision, Family)
        if not family.is_known:  # its tower is never compiled
            seeing = replace(seeing, kept_if_compiled=seeing.kept)
        return cls(model.num_parameters(), Tower.of(text, family), seeing, model.get_output_embeddings().out_features)

    def as_trained(self, model: PreTrainedModel) -> "ModelCost":
        """Leave out what the frozen parts of `model` never compute or keep."""
        tower_trains = any(weight.requires_grad for layer in vision_layers(model) for weight in layer.parameters())
        head_trains = model.get_output_embeddings().weight.requires_grad
        return replace(self, vision=replace(self.vision, frozen=not tower_trains), head_trains=head_trains)

    def flops(self, page: PageSize) -> float:
        """The arithmetic that training on a page needs: no padding, no recomputing, logits for the label alone."""
        head = 6 * self.text.width * self.vocabulary * page.label_tokens
        vision = self.vision.flops(page.image.patches, page.image.patches_attended)
        unread = 6 * self.text.weights * (page.tokens - page.label_tokens)  # the prompt's part of the last layer
        return vision + self.text.flops(page.tokens, page.tokens / 2) - unread + head

    def activations(self, page: PageSize, checkpointed_share: float, compiled: bool = False) -> float:
        vision = self.vision.activations(page.image.patches, checkpointed_share, compiled)
        return vision + self.text.activations(page.tokens, checkpointed_share, compiled)


def tower_layers(model: PreTrainedModel) -> tuple[list[nn.Module], list[nn.Module]]:
    """The language model's layers, and the vision tower's."""
    return list(model.get_decoder().layers), vision_layers(model)


def checkpointed_count(layers: int, share: float) -> int:
    return round(layers * share)
