"""Loading a spec's processor and weights. No remote code and no pickle runs."""

import copy
from pathlib import Path

import torch
from safetensors import SafetensorError
from torch import Tensor
from transformers import AutoConfig, AutoProcessor, AutoTokenizer, Mxfp4Config, PreTrainedConfig, PreTrainedModel

from jdococr.errors import UserError, and_more, first_line
from jdococr.internals.transformers import can_build
from jdococr.models import hub
from jdococr.models.attention import avoid_cudnn
from jdococr.models.encoder import Encoder, TextEncoder
from jdococr.models.family import family_named
from jdococr.models.spec import TEXT, ModelSpec


def load_encoder(spec: ModelSpec) -> Encoder:
    """Load the config and the processor, which take a few megabytes at most."""
    family = family_named(spec.family)
    if spec.path is None:
        config, processor = family.tiny()
    else:
        if not spec.is_local:
            hub.fetch(spec.path, spec.revision, "config.json")
        try:
            config = AutoConfig.from_pretrained(spec.path, revision=spec.revision, trust_remote_code=False)
            if not can_build(family.auto_class, config) or config.is_encoder_decoder:
                raise UserError(
                    f"{spec.path} is a '{config.model_type}' model; give a chat model that takes images and text"
                )
            auto_processor = AutoTokenizer if spec.family == TEXT else AutoProcessor
            processor = auto_processor.from_pretrained(spec.path, revision=spec.revision, trust_remote_code=False)
        except (OSError, ValueError) as error:
            fix = "copy it again" if family.is_known else "it needs a transformers that knows it without remote code"
            raise UserError(f"{spec.path}: its processor does not load ({first_line(error)}); {fix}") from None
        if spec.family == TEXT:
            return TextEncoder(spec, config, processor)
        if not hasattr(processor, "image_processor") or not processor.chat_template:
            raise UserError(f"{spec.path} lacks its processor or chat template; copy them from the original model")
    family.repair_config(config)
    return Encoder(spec, config, processor)


def skeleton(encoder: Encoder) -> PreTrainedModel:
    """Return the model on the meta device, with its shapes but no weights."""
    with torch.device("meta"):
        return encoder.family.auto_class.from_config(encoder.config)


def stock_model_from(encoder: Encoder, model: PreTrainedModel, weights: dict[str, Tensor]) -> PreTrainedModel:
    """Return a stock model that shares these tensors, without the changes that training has made to `model`."""
    with torch.device("meta"):
        stock = _from_config(encoder, copy.deepcopy(encoder.config), model.dtype)
    stock.load_state_dict(weights, assign=True)
    for name, _ in list(stock.named_buffers(remove_duplicate=False)):  # rotary tables are not among the weights
        owner, _, leaf = name.rpartition(".")
        setattr(stock.get_submodule(owner), leaf, model.get_buffer(name))
    return stock.eval()


def load_model(
    encoder: Encoder, dtype: torch.dtype, seed: int = 0, device: torch.device | None = None
) -> PreTrainedModel:
    """Load the stock transformers model. A tiny model's weights are drawn from `seed`."""
    spec = encoder.spec
    avoid_cudnn()
    if spec.path is None:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            model = _from_config(encoder, encoder.config, dtype)
            encoder.family.randomise(model)
        return model.to(device).eval()
    if spec.is_local and not any(Path(spec.path).glob("*.safetensors")):
        raise UserError(f"{spec.path} has no .safetensors weights; download them, or convert the ones it has")
    # gpt-oss is published in MXFP4, whose kernels have no backward pass.
    is_mxfp4 = "mxfp4" in str(getattr(encoder.config, "quantization_config", None))
    try:
        model, report = encoder.family.auto_class.from_pretrained(
            spec.path,
            revision=spec.revision,
            config=encoder.config,
            dtype=dtype,
            device_map=device,
            attn_implementation=_attention(spec),
            trust_remote_code=False,
            use_safetensors=True,
            output_loading_info=True,
            **({"quantization_config": Mxfp4Config(dequantize=True)} if is_mxfp4 else {}),
        )
    except (OSError, SafetensorError) as error:
        raise UserError(f"{spec.path}: its weights do not load ({first_line(error)}); fetch them again") from None
    if missing := sorted(report["missing_keys"]):
        raise UserError(f"{spec.path} lacks weights that would be left random ({and_more(missing)}); fetch it again")
    return model


def _from_config(encoder: Encoder, config: PreTrainedConfig, dtype: torch.dtype) -> PreTrainedModel:
    return encoder.family.auto_class.from_config(config, dtype=dtype, attn_implementation=_attention(encoder.spec))


def _attention(spec: ModelSpec) -> str | None:
    """Leave sdpa to transformers' own choice. If asked for it, transformers fails on any part that lacks it."""
    return None if spec.attention == "sdpa" else spec.attention
