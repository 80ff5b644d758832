"""`model/`: a plain Hugging Face folder, with the processor and decoding settings that it was trained for."""

from pathlib import Path

from transformers import PreTrainedModel

from jdococr.models.encoder import Encoder
from jdococr.models.settings import MAX_NEW_TOKENS
from jdococr.runtime.files import Row, atomic_folder

MODEL = "model"


def export(
    folder: Path, model: PreTrainedModel, weights: dict, encoder: Encoder, trained_on: str, training: Row | None = None
) -> None:
    with atomic_folder(folder) as partial:
        model.generation_config = encoder.greedy(MAX_NEW_TOKENS)
        model.save_pretrained(partial, state_dict=weights, max_shard_size="5GB")
        encoder.processor.save_pretrained(partial)
        encoder.spec.save(partial, trained_on, training)
