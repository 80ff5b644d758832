"""What `jdococr report` takes."""

from dataclasses import dataclass, field

from jdococr.errors import require_at_least
from jdococr.runtime.outputs import JobConfig


@dataclass
class ReportConfig(JobConfig):
    # Runs, or folders that hold them. With none, all under runs/.
    paths: list[str] = field(default_factory=list)
    # Show the paper's VJRODa results below the measured ones.
    published: bool = True
    # The run that the others are tested against, by name or folder. None is the best.
    baseline: str | None = None
    # So many of the worst pages' images are copied into the report. The rest are linked where they lie.
    images: int = 200

    def __post_init__(self) -> None:
        require_at_least(0, "", self, "images")
