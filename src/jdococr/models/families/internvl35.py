"""InternVL3.5: InternVL3 with a Qwen3 language model."""

from jdococr.models.families.internvl3 import InternVL3


class InternVL35(InternVL3):
    text_model_type = "qwen3"


FAMILY = InternVL35()
