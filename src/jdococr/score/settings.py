"""What `jdococr score` takes."""

from dataclasses import dataclass, field
from typing import Annotated

from jdococr.metrics.rules import RULES
from jdococr.runtime.checked import NonNegative, one_of
from jdococr.runtime.outputs import JobConfig
from jdococr.runtime.wandb_runs import WandbSettings


@dataclass
class ScoreConfig(JobConfig):
    # JSON Lines files of `id` and `pred`, scored together; the folder of a run; or a folder of .txt files.
    paths: list[str] = field(default_factory=list)
    # JSON Lines of `id` and `text`, or a page set. None takes a run's own, to score it by another rule.
    refs: str | None = None
    split: str | None = None
    # paper, strict, lenient or policy.
    rule: Annotated[str, one_of(RULES)] = "paper"
    # An outside system's speed, for the leaderboard.
    pages_per_s: NonNegative | None = None
    wandb: WandbSettings = field(default_factory=WandbSettings)
