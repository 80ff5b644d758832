"""The settings that bulk jobs share."""

from dataclasses import dataclass, field

from jdococr.errors import require_at_least
from jdococr.runtime.outputs import JobConfig


@dataclass
class BulkConfig(JobConfig):
    # The number of worker processes. None is one for each GPU where a model runs, and otherwise one for each core.
    workers: int | None = field(default=None, kw_only=True)
    # Run the workers on a Ray cluster: its address, "auto" for the one this machine is in, or "local" to start one.
    ray: str | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        require_at_least(1, "", self, "workers")


@dataclass
class PruneConfig(JobConfig):
    # Drop the results of inputs that are gone. Results that you have corrected stay.
    prune: bool = field(default=False, kw_only=True)
