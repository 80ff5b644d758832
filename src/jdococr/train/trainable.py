"""Which weights train, and at what rate: all of them, all but the vision tower, or LoRA adapters."""

from collections import Counter

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from jdococr.internals.deepspeed.state import full_shape
from jdococr.train.settings import TrainSettings


def choose_trainable(model: PreTrainedModel, settings: TrainSettings, seed: int) -> None:
    model.requires_grad_()
    if settings.lora_rank:
        _add_adapters(model, settings.lora_rank, settings, seed)
    rates = learning_rates(model, settings)
    for name, parameter in model.named_parameters():
        # No page has sound, so an audio tower would only take up optimizer state.
        if name in rates and ((not rates[name] and settings.vision_lr is not None) or "audio" in name):
            parameter.requires_grad_(False)


def learning_rates(model: PreTrainedModel, settings: TrainSettings) -> dict[str, float]:
    """Return each trainable parameter's rate. Everything outside the language model takes the vision rate."""
    language = _prefixes(model, model.get_decoder(), model.get_output_embeddings())
    vision_lr = settings.lr if settings.vision_lr is None else settings.vision_lr
    names = (name for name, parameter in model.named_parameters() if parameter.requires_grad)
    return {name: settings.lr if name.startswith(language) else vision_lr for name in names}


def trainable_parts(model: PreTrainedModel) -> dict[str, int]:
    """Count the trainable parameters in each part of the model."""
    parts = Counter[str]()
    for name, parameter in model.named_parameters():
        if parameter.requires_grad:
            part = name.removeprefix("model.").partition(".")[0] + " (LoRA)" * ("lora_" in name)
            parts[part] += full_shape(parameter).numel()
    return parts


def merge_lora(model: PreTrainedModel, weights: dict[str, Tensor], device: str | None = None) -> dict[str, Tensor]:
    """Return the stock model's weights, with any LoRA adapters merged in. peft's own merge would end the training.

    The merged matrices are a second copy of nearly the whole model, so each moves to `device` as soon as it is made.
    """
    weights = dict(weights)
    for name, layer in model.named_modules():
        if hasattr(layer, "lora_A"):
            down, up = (weights.pop(f"{name}.lora_{half}.default.weight").float() for half in "AB")
            base = weights.pop(f"{name}.base_layer.weight")
            total = base.to(torch.float32, copy=True).addmm_(up, down, alpha=layer.scaling["default"])
            weights[f"{name}.weight"] = total.to(device or base.device, base.dtype)
            if f"{name}.base_layer.bias" in weights:
                weights[f"{name}.bias"] = weights.pop(f"{name}.base_layer.bias")
    return weights


def _add_adapters(model: PreTrainedModel, rank: int, settings: TrainSettings, seed: int) -> None:
    """Add LoRA adapters. Targets have their full names, because a bare `q_proj` also matches the vision tower."""
    import peft

    towers = _prefixes(model, model.get_decoder(), *([model.get_encoder("image")] if settings.vision_lr else []))
    linears = (name for name, module in model.named_modules() if isinstance(module, nn.Linear))
    targets = [name for name in linears if name.startswith(towers)]
    config = peft.LoraConfig(r=rank, lora_alpha=settings.lora_alpha or 2 * rank, target_modules=targets)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        peft.inject_adapter_in_model(config, model)


def _prefixes(model: PreTrainedModel, *modules: nn.Module) -> tuple[str, ...]:
    return tuple(f"{name}." for name, module in model.named_modules() if module in modules)
