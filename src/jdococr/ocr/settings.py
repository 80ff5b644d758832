"""What `decode=` and `engine=` take."""

from dataclasses import dataclass

from jdococr.errors import require_at_least, require_choice
from jdococr.models.settings import MAX_NEW_TOKENS, PRECISIONS


@dataclass
class DecodeSettings:
    name: str = "paper"
    max_new_tokens: int = MAX_NEW_TOKENS
    # None is the paper's: 1.05 for Qwen2.5-VL, and none for the rest.
    repetition_penalty: float | None = None

    def __post_init__(self) -> None:
        require_choice("decode.name", self.name, ("paper",))
        require_at_least(1, "decode", self, "max_new_tokens", "repetition_penalty")


@dataclass
class EngineSettings:
    name: str = "transformers"
    # Pages decoded together. None is 32 on a GPU and 8 on a CPU; it halves if the GPU runs out of memory.
    batch_size: int | None = None
    # bf16 or fp32; auto is bf16 on a GPU that has it.
    precision: str = "auto"

    def __post_init__(self) -> None:
        require_choice("engine.name", self.name, ("transformers",))
        require_choice("engine.precision", self.precision, PRECISIONS)
        require_at_least(1, "engine", self, "batch_size")
