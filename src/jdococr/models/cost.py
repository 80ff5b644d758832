"""What a page costs a model in FLOPs and in memory, computed from the model's shapes alone."""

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
    """A stack of identical transformer layers."""

    layers: int
    width: int
    # One layer has this many matrix weights, and saves this many numbers of each token for the backward pass.
    weights: int
    saved: float
    saved_if_compiled: float
    # If nothing in the tower or before it trains, it has no backward pass and saves nothing.
    frozen: bool = False

    @classmethod
    def of(cls, layers: list[nn.Module], family: Family | type[Family]) -> "Tower":
        matrices = [module for layer in layers[:1] for module in layer.modules() if isinstance(module, nn.Linear)]
        weights = sum(matrix.in_features * matrix.out_features for matrix in matrices)
        features = sum(matrix.in_features + matrix.out_features for matrix in matrices)
        width = min((matrix.in_features for matrix in matrices), default=0)
        outputs = sum(matrix.out_features for matrix in matrices)
        saved = features * family.saved_per_feature, outputs * family.saved_per_compiled_output
        return cls(len(layers), width, weights, *saved)

    def flops(self, tokens: int, attended: float) -> float:
        """Count both directions: 6 FLOPs for each weight, and 12 for each channel of each token attended to."""
        return self.layers * tokens * (6 * self.weights + 12 * self.width * attended) / (3 if self.frozen else 1)

    def activations(self, tokens: int, checkpointed_share: float, compiled: bool) -> float:
        """Count the numbers saved for backward. With activation checkpointing, a layer saves only its input."""
        if self.frozen:
            return 0
        checkpointed = checkpointed_count(self.layers, checkpointed_share)
        saved = (self.layers - checkpointed) * (self.saved_if_compiled if compiled else self.saved)
        # The layer whose backward pass is running holds all its activations, whatever it saved.
        return tokens * (saved + checkpointed * self.width + (self.saved if checkpointed or compiled else 0))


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
        vision_tower = Tower.of(vision, Family)
        if not family.is_known:  # its tower is never compiled
            vision_tower = replace(vision_tower, saved_if_compiled=vision_tower.saved)
        return cls(
            model.num_parameters(), Tower.of(text, family), vision_tower, model.get_output_embeddings().out_features
        )

    def as_trained(self, model: PreTrainedModel) -> "ModelCost":
        """Leave out what the frozen parts of `model` never compute or keep."""
        tower_trains = any(weight.requires_grad for layer in vision_layers(model) for weight in layer.parameters())
        head_trains = model.get_output_embeddings().weight.requires_grad
        return replace(self, vision=replace(self.vision, frozen=not tower_trains), head_trains=head_trains)

    def flops(self, page: PageSize) -> float:
        """Return the useful FLOPs of training on a page: no padding, no recomputation, and only the label's logits."""
        head = 6 * self.text.width * self.vocabulary * page.label_tokens
        vision = self.vision.flops(page.image.patches, page.image.patches_attended)
        skipped = 6 * self.text.weights * (page.tokens - page.label_tokens)  # the last layer skips the prompt
        return vision + self.text.flops(page.tokens, page.tokens / 2) - skipped + head

    def activations(self, page: PageSize, checkpointed_share: float, compiled: bool = False) -> float:
        vision = self.vision.activations(page.image.patches, checkpointed_share, compiled)
        return vision + self.text.activations(page.tokens, checkpointed_share, compiled)


def tower_layers(model: PreTrainedModel) -> tuple[list[nn.Module], list[nn.Module]]:
    """Return the language model's layers and the vision tower's."""
    return list(model.get_decoder().layers), vision_layers(model)


def checkpointed_count(layers: int, share: float) -> int:
    return round(layers * share)
