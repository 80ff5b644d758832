"""The papers' models by their shapes alone, whole or scaled down, with the tiny models' tokenizers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from transformers import PreTrainedConfig

from jdococr.models.encoder import Encoder
from jdococr.models.family import family_named
from jdococr.models.settings import ModelSettings
from jdococr.models.spec import family_defaults, resolve

FAMILIES = ("qwen25vl", "qwen3vl", "internvl3", "internvl35", "gemma3")
Fields = dict[str, Any]


@dataclass(frozen=True)
class Scale:
    """The divisors of a model's size. Its vocabulary shrinks with both, so the head keeps its share of the work."""

    width: int = 1
    depth: int = 1

    def layers(self, count: int) -> int:
        return max(1, round(count / self.depth))

    def heads(self, count: int) -> int:
        """Use fewer heads instead of smaller ones where possible, since attention kernels depend on the head size."""
        return max(1, count // self.width)

    def wide(self, size: int) -> int:
        return size if self.width == 1 else round(size / self.width / 8) * 8

    def text(self, hidden: int, mlp: int, layers: int, heads: int, shared_heads: int, vocabulary: int) -> Fields:
        return {
            "hidden_size": self.wide(hidden),
            "intermediate_size": self.wide(mlp),
            "num_hidden_layers": self.layers(layers),
            # 28 heads become 4 narrower ones.
            "num_attention_heads": -(-heads // self.width),
            "num_key_value_heads": self.heads(shared_heads),
            "vocab_size": self.wide(vocabulary) // self.depth,
        }


def published_config(name: str, scale: Scale = Scale()) -> PreTrainedConfig:
    """Return the config of a published model. `name` is a family, or `qwen3vl-2b`."""
    family = family_named(name.partition("-")[0])
    tiny, _ = family.tiny()
    fields = tiny.to_dict()
    fields["text_config"].pop("layer_types", None)
    for key, change in _SHAPES[name](scale).items():
        fields[key] = fields[key] | change if isinstance(change, dict) else change
    config = type(tiny).from_dict(fields)
    family.repair_config(config)
    return config


def published_encoder(name: str, scale: Scale = Scale(), prompt: str | None = None, trim: bool = False) -> Encoder:
    """Return an encoder at the paper's resolution, lowered so that pages shrink as much as the model's width."""
    config, name = published_config(name, scale), name.partition("-")[0]
    _, processor = family_named(name).tiny()
    resolution: Fields = family_defaults(name).resolution
    if "max_pixels" in resolution:
        resolution["max_pixels"] //= scale.width
    else:
        side = config.vision_config.image_size
        size = processor.image_processor.size
        size.height = size.width = side if isinstance(side, int) else side[0]
        tokens = getattr(config, "mm_tokens_per_image", None) or config.image_seq_length
        parts = {part: getattr(processor, part) for part in processor.get_attributes()}
        processor = type(processor)(**parts, chat_template=processor.chat_template, image_seq_length=tokens)
    return Encoder(resolve(ModelSettings(name, size="tiny", prompt=prompt, trim=trim, **resolution)), config, processor)


def _qwen3vl(scale: Scale, small: bool = False) -> Fields:
    text = scale.text(2048, 6144, 28, 16, 8, 151936) if small else scale.text(4096, 12288, 36, 32, 8, 151936)
    hidden, mlp, layers, taps = (1024, 4096, 24, [5, 11, 17]) if small else (1152, 4304, 27, [8, 16, 24])
    rope = {"rope_type": "default", "rope_theta": 5e6, "mrope_section": [24, 20, 20], "mrope_interleaved": True}
    vision = {
        "hidden_size": scale.wide(hidden),
        "intermediate_size": scale.wide(mlp),
        "depth": scale.layers(layers),
        "num_heads": scale.heads(16),
        "out_hidden_size": text["hidden_size"],
        "num_position_embeddings": 2304,
        "deepstack_visual_indexes": [tap // scale.depth for tap in taps],
    }
    text |= {"head_dim": 128, "rope_parameters": rope, "tie_word_embeddings": small}
    return {"text_config": text, "vision_config": vision, "tie_word_embeddings": small}


def _qwen25vl(scale: Scale) -> Fields:
    text = scale.text(3584, 18944, 28, 28, 4, 152064)
    half_head = text["hidden_size"] // text["num_attention_heads"] // 2
    sections = [half_head // 4, half_head * 3 // 8, half_head * 3 // 8]
    text["rope_parameters"] = {"rope_type": "default", "rope_theta": 1e6, "mrope_section": sections}
    vision = {
        "hidden_size": scale.wide(1280),
        "intermediate_size": scale.wide(3420),
        "depth": scale.layers(32),
        "num_heads": scale.heads(16),
        "out_hidden_size": text["hidden_size"],
        "fullatt_block_indexes": list(range(7, scale.layers(32), 8)),
    }
    return {"text_config": text, "vision_config": vision}


def _square_tower(scale: Scale, hidden: int, mlp: int, layers: int) -> Fields:
    return {
        "hidden_size": scale.wide(hidden),
        "intermediate_size": scale.wide(mlp),
        "num_hidden_layers": scale.layers(layers),
        "num_attention_heads": scale.heads(16),
    }


def _internvl(scale: Scale, text: Fields) -> Fields:
    tokens_a_side = round(16 / scale.width**0.5)
    vision = _square_tower(scale, 1024, 4096, 24) | {"image_size": [28 * tokens_a_side] * 2, "attention_bias": True}
    text["head_dim"] = text["hidden_size"] // text["num_attention_heads"]
    return {"text_config": text, "vision_config": vision, "image_seq_length": tokens_a_side**2}


def _gemma3(scale: Scale) -> Fields:
    tokens_a_side = round(16 / scale.width**0.5)
    text = scale.text(3840, 15360, 48, 16, 8, 262208)
    text |= {"head_dim": 256, "query_pre_attn_scalar": 256, "sliding_window": 1024 // scale.width}
    vision = _square_tower(scale, 1152, 4304, 27) | {"image_size": 56 * tokens_a_side}
    return {"text_config": text, "vision_config": vision, "mm_tokens_per_image": tokens_a_side**2}


_SHAPES: dict[str, Callable[[Scale], Fields]] = {
    "qwen25vl": _qwen25vl,
    "qwen3vl": _qwen3vl,
    "qwen3vl-2b": lambda scale: _qwen3vl(scale, small=True),
    "internvl3": lambda scale: _internvl(scale, scale.text(3584, 18944, 28, 28, 4, 151674)),
    "internvl35": lambda scale: _internvl(scale, scale.text(4096, 12288, 36, 32, 8, 151936)),
    "gemma3": _gemma3,
}
