"""What `jdococr refiner` takes. The model and the adapters' rank are the paper's."""

from dataclasses import dataclass, field

from jdococr.errors import require_at_least
from jdococr.inference.settings import EngineSettings
from jdococr.models.settings import ModelSettings
from jdococr.runtime.outputs import JobConfig
from jdococr.runtime.wandb_runs import WandbSettings
from jdococr.train.settings import TrainSettings


@dataclass
class RefinerConfig(JobConfig):
    # Clean Markdown files, folders of them, or JSON Lines with `text`.
    paths: list[str] = field(default_factory=list)
    # The length of a piece.
    characters: int = 600
    # To train on. None is one for each piece of the documents.
    pairs: int | None = None
    # To test on, for each noise.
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
