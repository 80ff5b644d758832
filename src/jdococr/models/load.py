"""From a spec to its processor, then its weights. No remote code and no pickle runs."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor, PreTrainedModel

from jdococr.errors import UserError, and_more, first_line
from jdococr.models import hub
from jdococr.models.attention import avoid_cudnn
from jdococr.models.encoder import Encoder
from jdococr.models.family import family_named
from jdococr.models.spec import ModelSpec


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
            processor = AutoProcessor.from_pretrained(spec.path, revision=spec.revision, trust_remote_code=False)
        except (OSError, ValueError) as error:
            raise UserError(f"{spec.path}: its processor does not load ({first_line(error)}); copy it again") from None
        if not hasattr(processor, "image_processor") or not processor.chat_template:
            raise UserError(f"{spec.path} lacks its processor or chat template; copy them from the original model")
    family.repair_config(config)
    return Encoder(spec, config, processor)


def skeleton(encoder: Encoder) -> PreTrainedModel:
    """The model's shapes without its weights."""
    with torch.device("meta"):
        return AutoModelForImageTextToText.from_config(encoder.config)


def load_model(
    encoder: Encoder, dtype: torch.dtype, seed: int = 0, device: torch.device | None = None
) -> PreTrainedModel:
    """The stock transformers model. `seed` makes a tiny model's weights."""
    spec = encoder.spec
    avoid_cudnn()
    if spec.path is None:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            model = AutoModelForImageTextToText.from_config(
                encoder.config, dtype=dtype, attn_implementation=spec.attention
            )
            encoder.family.randomise(model)
        return model.to(device).eval()
    if spec.is_local and not any(Path(spec.path).glob("*.safetensors")):
        raise UserError(f"{spec.path} has no .safetensors weights; download them, or convert the ones it has")
    try:
        model, report = AutoModelForImageTextToText.from_pretrained(
            spec.path,
            revision=spec.revision,
            config=encoder.config,
            dtype=dtype,
            device_map=device,
            attn_implementation=spec.attention,
            trust_remote_code=False,
            use_safetensors=True,
            output_loading_info=True,
        )
    except (OSError, SafetensorError) as error:
        raise UserError(f"{spec.path}: its weights do not load ({first_line(error)}); fetch them again") from None
    if missing := sorted(report["missing_keys"]):
        raise UserError(f"{spec.path} lacks weights that would be left random ({and_more(missing)}); fetch it again")
    return model
