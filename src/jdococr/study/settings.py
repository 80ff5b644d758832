"""The settings of `jdococr study`. The LoRA rank and the numbers of epochs and seeds are those of the paper."""

from dataclasses import dataclass, field
from typing import Annotated

from jdococr.errors import UserError
from jdococr.models.settings import ModelSettings
from jdococr.runtime.checked import Count, at_least
from jdococr.runtime.outputs import JobConfig
from jdococr.train.settings import TrainSettings

PAPER_TASKS = [
    "jmmlu_professional_accounting",
    "edinet_earnings_forecast",
    "edinet_fraud_detection",
    "cma_basics",
    "fp2",
]


@dataclass
class StudyConfig(JobConfig):
    # Use one folder for all models, and its table will list them all. None means runs/study.
    out: str | None = None
    # `rules` and `refined` are the folders that jdococr corpus wrote without and with the refiner.
    rules: str | None = None
    refined: str | None = None
    seeds: Count = 5
    # Choose from the paper's five tasks, or name any JMMLU subject as jmmlu_SUBJECT.
    tasks: list[str] = field(default_factory=PAPER_TASKS.copy)
    # `jmmlu` and `fin_harness` are the folders of your copies of JMMLU and japanese-lm-fin-harness.
    jmmlu: str | None = None
    fin_harness: str | None = None
    # Ask at most this many questions from each task.
    limit: Count | None = None
    # For training, the corpus is split into chunks of about this many characters.
    characters: Annotated[int, at_least(20)] = 2000
    # Keep each trained model after it has been scored.
    keep_models: bool = False
    model: ModelSettings = field(default_factory=ModelSettings)
    train: TrainSettings = field(default_factory=lambda: TrainSettings(epochs=4, lr=1e-4, lora_rank=128))

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.model.path and self.rules and self.refined and self.tasks):
            raise UserError("a study needs rules=, refined= and a model, from recipe=corpus/qwen3_14b or model.path=")
