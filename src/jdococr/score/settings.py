"""What `jdococr score` takes."""

from dataclasses import dataclass, field

from jdococr.outputs import JobConfig


@dataclass
class ScoreConfig(JobConfig):
    # JSON Lines files of `id` and `pred`, scored together, or the folder of a run.
    paths: list[str] = field(default_factory=list)
    # JSON Lines of `id` and `text`, or a page set.
    refs: str | None = None
    split: str | None = None
