"""The settings of `jdococr refiner`. The model and the LoRA rank are those of the paper."""

from dataclasses import dataclass, field
from typing import Annotated

from jdococr.inference.settings import EngineSettings
from jdococr.models.settings import ModelSettings
from jdococr.runtime.checked import Count, Natural, at_least
from jdococr.runtime.outputs import JobConfig
from jdococr.runtime.wandb_runs import WandbSettings
from jdococr.train.settings import TrainSettings


@dataclass
class RefinerConfig(JobConfig):
    # These are clean Markdown files, folders of them, or JSON Lines files with a `text` field.
    paths: list[str] = field(default_factory=list)
    # The documents are split into chunks of about this many characters.
    characters: Annotated[int, at_least(20)] = 600
    # Train on this many pairs. None means one pair for each chunk.
    pairs: Count | None = None
    # Test on this many pairs for each kind of noise.
    test_pairs: Count = 200
    seed: Natural = 42
    model: ModelSettings = field(default_factory=lambda: ModelSettings(path="Qwen/Qwen3-4B-Instruct-2507"))
    train: TrainSettings = field(default_factory=lambda: TrainSettings(lr=2e-4, lora_rank=16))
    engine: EngineSettings = field(default_factory=EngineSettings)
    wandb: WandbSettings = field(default_factory=WandbSettings)
