"""Models that have no family of ours, as the real classes at a tiny size."""

import torch
import transformers as hf

from jdococr.models.families import qwen3vl
from jdococr.models.tiny import tiny_template, tiny_text, tiny_tokenizer, tiny_vision

THINKING = (
    "{% if add_generation_prompt %}{% if enable_thinking is defined and enable_thinking is false %}"
    "<think></think>{% else %}<think>{% endif %}{% endif %}"
)


def qwen35():
    """Qwen3.5 has linear attention, positions in three dimensions, and a template that thinks unless told not to."""
    parts, token_ids = qwen3vl.FAMILY.tiny_parts(patch_size=16)
    parts["chat_template"] += THINKING
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 1, 1], "partial_rotary_factor": 0.25}
    linear = {f"linear_{name}": 16 for name in ("key_head_dim", "value_head_dim")}
    linear |= {"linear_num_key_heads": 2, "linear_num_value_heads": 2}
    layers = ["linear_attention", "full_attention"]
    text = tiny_text(parts["tokenizer"], head_dim=32, rope_parameters=rope, layer_types=layers, **linear)
    vision = {"depth": 1, "hidden_size": 32, "intermediate_size": 64, "num_heads": 2, "out_hidden_size": 64}
    config = hf.Qwen3_5Config(text_config=text, vision_config=vision | {"num_position_embeddings": 64}, **token_ids)
    return config, hf.Qwen3VLProcessor(**parts, video_processor=hf.Qwen3VLVideoProcessor())


def gemma4():
    """Gemma 4 has shared keys and values, per-layer embeddings, an audio tower, and its own end-of-turn token."""
    marks = {"boi": "<|image>", "eoi": "<image|>", "image": "<|image|>"}
    marks |= {"boa": "<|audio>", "eoa": "<audio|>", "audio": "<|audio|>"}
    named = {f"{name}_token": mark for name, mark in marks.items()}
    tokenizer = tiny_tokenizer(["<|turn>", "<turn|>", "<|video|>"], bos="<bos>", eos="<eos>", pad="<pad>", **named)
    ids = {f"{name}_token_id": tokenizer.convert_tokens_to_ids(marks[name]) for name in marks if name != "eoa"}
    text = tiny_text(tokenizer, num_hidden_layers=4, head_dim=16, global_head_dim=32, sliding_window=32)
    text |= {"layer_types": ["sliding_attention", "full_attention"] * 2, "num_kv_shared_layers": 2}
    text |= {"vocab_size_per_layer_input": len(tokenizer), "hidden_size_per_layer_input": 8}
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    vision = sizes | {"intermediate_size": 64, "num_key_value_heads": 2, "head_dim": 16, "position_embedding_size": 128}
    config = hf.Gemma4Config(
        text_config=text | {"final_logit_softcapping": 30.0},
        vision_config=vision,
        audio_config=sizes | {"output_proj_dims": 32},
        video_token_id=tokenizer.convert_tokens_to_ids("<|video|>"),
        **ids,
    )
    template = tiny_template(start="<bos>", image="<|image|>", turn="<|turn>", end="<turn|>")
    images = hf.Gemma4ImageProcessor(max_soft_tokens=70)
    return config, hf.Gemma4Processor(
        hf.Gemma4AudioFeatureExtractor(), images, tokenizer, hf.Gemma4VideoProcessor(), template
    )


def llava():
    """LLaVA has a language model that packing knows, inside a model that it does not."""
    tokenizer = tiny_tokenizer([], bos="<s>", eos="</s>", pad="<pad>", image_token="<image>")
    config = hf.LlavaConfig(
        text_config=tiny_text(tokenizer, model_type="llama", initializer_range=0.1),
        vision_config=tiny_vision(56, 14) | {"model_type": "clip_vision_model"},
        image_token_index=tokenizer.image_token_id,
        vision_feature_layer=-1,
    )
    images = hf.CLIPImageProcessor(size={"shortest_edge": 56}, crop_size={"height": 56, "width": 56})
    template = tiny_template(start="<s>", image="<image>", turn="", end="</s>")
    return config, hf.LlavaProcessor(images, tokenizer, 14, "default", template, num_additional_image_tokens=1)


def saved(build):
    config, processor = build()
    torch.manual_seed(0)
    hf.AutoModelForImageTextToText.from_config(config).save_pretrained(build.__name__)
    processor.save_pretrained(build.__name__)
    return build.__name__
