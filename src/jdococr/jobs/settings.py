"""What every bulk job takes. None of it changes the result."""

from dataclasses import dataclass

from jdococr.errors import require_at_least
from jdococr.outputs import JobConfig


@dataclass
class BulkConfig(JobConfig):
    # Worker processes. None is one for each core, as far as memory allows.
    workers: int | None = None
    # Run the workers on a Ray cluster: its address, "auto" for the one this machine is in, or "local" to start one.
    ray: str | None = None

    def __post_init__(self) -> None:
        require_at_least(1, "", self, "workers")
