"""The parts that all tiny models share: a tokenizer that covers any text, and a chat template."""

from typing import Any

from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

CONTEXT_TOKENS = 32768
# Japanese punctuation, hiragana and katakana get a token each. Everything else is spelled in bytes.
_WHOLE_CHARACTERS = range(0x3000, 0x3100)


def tiny_tokenizer(markers: list[str], *, eos: str, pad: str, bos: str | None = None, **named: str) -> Any:
    """Build a byte-level tokenizer. `named` are special tokens that a processor looks up, such as `image_token`."""
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    pieces = sorted(pre_tokenizers.ByteLevel.alphabet())
    merges: dict[tuple[str, str], None] = {}
    for code in _WHOLE_CHARACTERS:
        first, second, third = list(as_bytes.pre_tokenize_str(chr(code))[0][0])
        merges |= {(first, second): None, (first + second, third): None}
    pieces += [left + right for left, right in merges]
    backend = Tokenizer(models.BPE({piece: index for index, piece in enumerate(pieces)}, list(merges)))
    backend.pre_tokenizer, backend.decoder = as_bytes, decoders.ByteLevel()
    backend.add_special_tokens(list(dict.fromkeys([pad, eos, *([bos] if bos else []), *markers, *named.values()])))
    return PreTrainedTokenizerFast(
        tokenizer_object=backend,
        bos_token=bos,
        eos_token=eos,
        pad_token=pad,
        extra_special_tokens=named,
        model_input_names=["input_ids", "attention_mask"],
    )


def tiny_template(*, image: str, turn: str, end: str, start: str = "") -> str:
    """Return a chat template in which every turn reads: `turn`, the role, a newline, the content, `end`."""
    return (
        f"{start}{{% for message in messages %}}{turn}{{{{ message.role + '\\n' }}}}"
        "{% if message.content is string %}{{ message.content }}{% else %}{% for part in message.content %}"
        f"{{% if part.type == 'text' %}}{{{{ part.text }}}}{{% else %}}{image}{{% endif %}}"
        f"{{% endfor %}}{{% endif %}}{end}{{% endfor %}}"
        f"{{% if add_generation_prompt %}}{turn}{{{{ 'assistant\\n' }}}}{{% endif %}}"
    )


def tiny_text(tokenizer: Any, **changes: Any) -> dict[str, Any]:
    """Return the config of a tiny language model."""
    return {
        "vocab_size": len(tokenizer),
        "hidden_size": 64,
        "intermediate_size": 128,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": CONTEXT_TOKENS,
        "bos_token_id": tokenizer.bos_token_id,
        "eos_token_id": tokenizer.eos_token_id,
        "pad_token_id": tokenizer.pad_token_id,
        **changes,
    }


def tiny_vision(image_size: int, patch_size: int) -> dict[str, Any]:
    """Return the config of a tiny vision tower that takes fixed squares."""
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    return {**sizes, "image_size": image_size, "patch_size": patch_size}
