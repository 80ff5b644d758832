"""The settings of `jdococr refiner`. The model and the LoRA rank are those of the paper."""

from dataclasses import dataclass, field

from jdococr.errors import require_at_least
from jdococr.inference.settings import EngineSettings
from jdococr.models.settings import ModelSettings
from jdococr.runtime.outputs import JobConfig
from jdococr.runtime.wandb_runs import WandbSettings
from jdococr.train.settings import TrainSettings


@dataclass
class RefinerConfig(JobConfig):
    # These are clean Markdown files, folders of them, or JSON Lines files with a `text` field.
    paths: list[str] = field(default_factory=list)
    # The documents are split into chunks of about this many characters.
    characters: int = 600
    # Train on this many pairs. None means one pair for each chunk.
    pairs: int | None = None
    # Test on this many pairs for each kind of noise.
    test_pairs: int = 200
    seed: int = 42
    model: ModelSettings = field(default_factory=lambda: ModelSettings(path="Qwen/Qwen3-4B-Instruct-2507"))
    train: TrainSettings = field(default_factory=lambda: TrainSettings(lr=2e-4, lora_rank=16))
    engine: EngineSettings = field(default_factory=EngineSettings)
    wandb: WandbSettings = field(default_factory=WandbSettings)

    def __post_init__(self) -> None:
        require_at_least(20, "", self, "characters")
        require_at_least(1, "", self, "pairs", "test_pairs")
        require_at_least(0, "", self, "seed")
