"""What every bulk job takes. None of it changes the result."""

from dataclasses import dataclass, field

from jdococr.errors import require_at_least
from jdococr.runtime.outputs import JobConfig


@dataclass
class BulkConfig(JobConfig):
    # Worker processes. None is one for each GPU where a model runs, and else for each core that memory allows.
    workers: int | None = field(default=None, kw_only=True)
    # Run the workers on a Ray cluster: its address, "auto" for the one this machine is in, or "local" to start one.
    ray: str | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        require_at_least(1, "", self, "workers")
