"""What `decode=` and `engine=` take."""

from dataclasses import dataclass

from jdococr.errors import UserError, require_at_least, require_choice
from jdococr.models.settings import MAX_NEW_TOKENS, PRECISIONS
from jdococr.runtime.client import PATIENCE_S, require_url


@dataclass
class DecodeSettings:
    name: str = "paper"
    # The token limit of each attempt at a page.
    max_new_tokens: int = MAX_NEW_TOKENS
    # None is no penalty, except that decode=paper has the paper's 1.05 for Qwen2.5-VL.
    repetition_penalty: float | None = None

    def __post_init__(self) -> None:
        require_choice("decode.name", self.name, ("paper", "guarded"))
        require_at_least(1, "decode", self, "max_new_tokens", "repetition_penalty")


@dataclass
class EngineSettings:
    name: str = "transformers"
    # The number of pages decoded together. None is as many as memory holds, up to 128 on a GPU and 64 on a CPU.
    batch_size: int | None = None
    # bf16 or fp32; auto is bf16 on a GPU that has it.
    precision: str = "auto"
    # Use speculative decoding where the text repeats itself. It changes the speed, not the text.
    speculate: bool = True
    # For engine=server, the address, such as http://localhost:8000/v1.
    url: str | None = None
    # The model's name on that server. None is the only one that it serves.
    model: str | None = None
    # The environment variable that holds its key, if it wants one.
    key_env: str | None = None
    # The number of requests in flight at once.
    concurrency: int = 32
    # How long to wait for a server that has stopped answering.
    patience_s: float = PATIENCE_S

    def __post_init__(self) -> None:
        require_choice("engine.name", self.name, ("transformers", "server"))
        require_choice("engine.precision", self.precision, PRECISIONS)
        require_at_least(1, "engine", self, "batch_size", "concurrency")
        require_at_least(0, "engine", self, "patience_s")
        require_url("engine.url", self.url)
        if (self.name == "server") != bool(self.url):
            raise UserError("engine=server and engine.url= go together, as in engine.url=http://localhost:8000/v1")
