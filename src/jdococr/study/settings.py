"""What `jdococr study` takes. The adapters' rank, the epochs and the seeds are the paper's."""

from dataclasses import dataclass, field

from jdococr.errors import UserError, require_at_least
from jdococr.models.settings import ModelSettings
from jdococr.runtime.outputs import JobConfig
from jdococr.train.settings import TrainSettings

PAPERS_TASKS = [
    "jmmlu_professional_accounting",
    "edinet_earnings_forecast",
    "edinet_fraud_detection",
    "cma_basics",
    "fp2",
]


@dataclass
class StudyConfig(JobConfig):
    # One folder for all models, whose table then has them all. None is runs/study.
    out: str | None = None
    # The folders of jdococr corpus without and with the refiner.
    rules: str | None = None
    refined: str | None = None
    seeds: int = 5
    # The paper's five, or jmmlu_ and any other subject.
    tasks: list[str] = field(default_factory=PAPERS_TASKS.copy)
    # Your copies of JMMLU and of japanese-lm-fin-harness.
    jmmlu: str | None = None
    fin_harness: str | None = None
    # Ask only so many questions of each task.
    limit: int | None = None
    # The length of the pieces that the corpus is trained on in.
    characters: int = 2000
    # Keep each trained model after it has been scored.
    keep_models: bool = False
    model: ModelSettings = field(default_factory=ModelSettings)
    train: TrainSettings = field(default_factory=lambda: TrainSettings(epochs=4, lr=1e-4, lora_rank=128))

    def __post_init__(self) -> None:
        require_at_least(1, "", self, "seeds", "limit")
        require_at_least(20, "", self, "characters")
        if not (self.model.path and self.rules and self.refined and self.tasks):
            raise UserError("a study needs rules=, refined= and a model, from recipe=corpus/qwen3_14b or model.path=")
