"""From a spec to its processor, then its weights. No remote code and no pickle runs."""

import copy
from pathlib import Path

import torch
from safetensors import SafetensorError
from torch import Tensor
from transformers import (
    AutoConfig,
    AutoProcessor,
    AutoTokenizer,
    Mxfp4Config,
    PreTrainedModel,
)

from jdococr.errors import UserError, and_more, first_line
from jdococr.models import hub
from jdococr.models.attention import avoid_cudnn
from jdococr.models.encoder import Encoder, TextEncoder
from jdococr.models.family import family_named
from jdococr.models.spec import TEXT, ModelSpec


def load_encoder(spec: ModelSpec) -> Encoder:
    """The config and processor: a few megabytes at most."""
    family = family_named(spec.family)
    if spec.path is None:
        config, processor = family.tiny()
    else:
        if not spec.is_local:
            hub.fetch(spec.path, spec.revision, "config.json")
        try:
            config = AutoConfig.from_pretrained(spec.path, revision=spec.revision, trust_remote_code=False)
            if type(config) not in family.auto_class._model_mapping or config.is_encoder_decoder:
                raise UserError(
                    f"{spec.path} is a '{config.model_type}' model; give a chat model that takes images and text"
                )
            processor = (AutoTokenizer if spec.family == TEXT else AutoProcessor).from_pretrained(
                spec.path, revision=spec.revision, trust_remote_code=False
            )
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
    """The model's shapes without its weights."""
    with torch.device("meta"):
        return encoder.family.auto_class.from_config(encoder.config)


def twin(encoder: Encoder, model: PreTrainedModel, weights: dict[str, Tensor]) -> PreTrainedModel:
    """A stock model on these very tensors, without whatever training has wrapped around `model`."""
    with torch.device("meta"):
        stock = encoder.family.auto_class.from_config(
            copy.deepcopy(encoder.config), dtype=model.dtype, attn_implementation=_attention(encoder.spec)
        )
    stock.load_state_dict(weights, assign=True)
    for name, _ in list(stock.named_buffers(remove_duplicate=False)):  # rotary tables are not among the weights
        owner, _, leaf = name.rpartition(".")
        setattr(stock.get_submodule(owner), leaf, model.get_buffer(name))
    return stock.eval()


def load_model(
    encoder: Encoder, dtype: torch.dtype, seed: int = 0, device: torch.device | None = None
) -> PreTrainedModel:
    """The stock transformers model. `seed` makes a tiny model's weights."""
    spec = encoder.spec
    avoid_cudnn()
    if spec.path is None:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            model = encoder.family.auto_class.from_config(
                encoder.config, dtype=dtype, attn_implementation=_attention(spec)
            )
            encoder.family.randomise(model)
        return model.to(device).eval()
    if spec.is_local and not any(Path(spec.path).glob("*.safetensors")):
        raise UserError(f"{spec.path} has no .safetensors weights; download them, or convert the ones it has")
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
            **({"quantization_config": Mxfp4Config(dequantize=True)} if _is_mxfp4(encoder) else {}),
        )
    except (OSError, SafetensorError) as error:
        raise UserError(f"{spec.path}: its weights do not load ({first_line(error)}); fetch them again") from None
    if missing := sorted(report["missing_keys"]):
        raise UserError(f"{spec.path} lacks weights that would be left random ({and_more(missing)}); fetch it again")
    return model


def _is_mxfp4(encoder: Encoder) -> bool:
    """gpt-oss is published so, and its kernels have no backward pass."""
    return "mxfp4" in str(getattr(encoder.config, "quantization_config", None))


def _attention(spec: ModelSpec) -> str | None:
    """Left to choose, transformers takes sdpa for every part that has it. Told to, it fails on a part that has not."""
    return None if spec.attention == "sdpa" else spec.attention
