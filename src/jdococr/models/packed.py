"""Sequence packing: pages joined into one row with no padding, and the forward pass that takes such a row.

It runs the stock model's own modules, but not its `forward`, which builds masks over the whole row and makes the host
wait for the device to find the image tokens. Here the data loader has computed all that beforehand.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig, PreTrainedModel

from jdococr.models.attention import Attention, Segments, rotate
from jdococr.models.batches import Inputs
from jdococr.models.encoder import Encoder
from jdococr.models.example import Example
from jdococr.models.family import Compiler, Family, uncompiled

_LANGUAGE_MODELS = ("qwen2", "qwen3", "qwen2_5_vl_text", "qwen3_vl_text", "gemma3_text", "llama")


def is_packable(config: PreTrainedConfig) -> bool:
    """Return whether packing knows the language model. Gemma 3's layers are known only inside the Gemma 3 family."""
    return config.get_text_config().model_type in _LANGUAGE_MODELS and config.model_type != "gemma3_text"


def why_not_packed(config: PreTrainedConfig) -> str | None:
    """Return the reason why training cannot pack this model, as far as its config shows, or None."""
    text = config.get_text_config()
    if not is_packable(config):
        return f"packing does not know a '{text.model_type}' language model"
    if any(getattr(part, "attention_dropout", 0) for part in (text, getattr(config, "vision_config", None))):
        return "packing does not know attention dropout"
    return None


def pack(encoder: Encoder, examples: Sequence[Example]) -> Inputs:
    family, config = encoder.family, encoder.config
    input_ids = torch.cat([example.input_ids for example in examples])
    blocks = [family.bidirectional_blocks(example) for example in examples]
    pixels = family.join_pixels(examples)
    return {
        "input_ids": input_ids,
        "positions": torch.cat([family.positions(config, example) for example in examples], dim=-1),
        "pages": Segments(list(map(len, examples)), True, blocks if any(b is not None for b in blocks) else []),
        "image_indices": (input_ids == getattr(config, "image_token_id", -1)).nonzero()[:, 0],
        **(family.vision_inputs(config, pixels) if pixels else {}),
    }


def make_packed(model: PreTrainedModel, family: Family, compiler: Compiler = uncompiled) -> None:
    """Make the model run only through `packed_states`. Its parameters and their names stay as they are.

    All layers share the same functions, so each is compiled once. Attention stays outside the compiled parts, since the
    segments change with every micro-batch. A second call replaces what the first one did.
    """
    family.speed_up(model)
    family.pack_vision(model, compiler)
    halves = compiler(_before_attention), compiler(_after_attention)
    for layer in model.get_decoder().layers:
        layer.forward = partial(_layer, *halves, family, layer)
    for module in model.modules():
        if type(module).__name__.endswith("RMSNorm"):
            module.__class__ = _fused_norm(module.__class__, family)


@cache
def _fused_norm(stock: type, family: Family) -> type:
    """Return a subclass with the fused norm. With bound methods, the compiler would see new code in each layer."""
    return type(f"{stock.__name__}Fused", (stock,), {"forward": lambda norm, hidden: family.rms_norm(norm, hidden)})


def packed_states(
    model: PreTrainedModel,
    family: Family,
    output_indices: Tensor | None,
    input_ids: Tensor,
    positions: Tensor,
    pages: Attention,
    image_indices: Any = None,
    **vision: Any,
) -> Tensor:
    """Return the final hidden states at `output_indices` of the row, or at every index if that is None."""
    decoder = model.get_decoder()
    # In this order the embedding's large gradient is ready early, and travels during the vision tower's backward pass.
    features = family.image_features(model, vision) if vision else []
    hidden: Tensor = decoder.embed_tokens(input_ids)
    if features:
        hidden = hidden.index_copy(0, image_indices, features.pop(0))
    for layer, (cos, sin) in zip(decoder.layers, family.rotations(decoder, hidden, positions), strict=True):
        # Nothing reads the last layer's other tokens, so after its attention they are dropped.
        hidden = layer(hidden, cos[0], sin[0], pages, output_indices if layer is decoder.layers[-1] else None)
        if features and layer is not decoder.layers[-1]:
            hidden = hidden.index_add(0, image_indices, features.pop(0))
    return decoder.norm(hidden)


def _layer(
    before_attention: Callable,
    after_attention: Callable,
    family: Family,
    layer: Any,
    hidden: Tensor,
    cos: Tensor,
    sin: Tensor,
    pages: Attention,
    output_indices: Tensor | None,
) -> Tensor:
    window = getattr(layer.self_attn, "sliding_window", None)
    query, key, value = before_attention(layer, hidden, cos, sin)
    attended = pages.attend(query, key, value, layer.self_attn.scaling, window)
    if output_indices is not None:
        hidden, attended = hidden.index_select(0, output_indices), attended.index_select(0, output_indices)
    return after_attention(family, layer, hidden, attended)


def _before_attention(layer: Any, hidden: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    attention, normed = layer.self_attn, layer.input_layernorm(hidden)
    projections: tuple[nn.Module, ...] = (attention.q_proj, attention.k_proj, attention.v_proj)
    query, key, value = [projection(normed).unflatten(1, (-1, attention.head_dim)) for projection in projections]
    if hasattr(attention, "q_norm"):
        query, key = attention.q_norm(query), attention.k_norm(key)
    return rotate(query, cos, sin), rotate(key, cos, sin), value


def _after_attention(family: Family, layer: Any, hidden: Tensor, attended: Tensor) -> Tensor:
    return family.finish_layer(layer, hidden, layer.self_attn.o_proj(attended))
