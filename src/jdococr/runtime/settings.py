"""The settings that bulk jobs share."""

from dataclasses import dataclass, field

from jdococr.runtime.checked import Count
from jdococr.runtime.outputs import JobConfig


@dataclass
class BulkConfig(JobConfig):
    # The number of worker processes. None is one for each GPU where a model runs, and otherwise one for each core.
    workers: Count | None = field(default=None, kw_only=True)
    # Run the workers on a Ray cluster: its address, "auto" for the one this machine is in, or "local" to start one.
    ray: str | None = field(default=None, kw_only=True)


@dataclass
class PruneConfig(JobConfig):
    # Drop the results of inputs that are gone. Results that you have corrected stay.
    prune: bool = field(default=False, kw_only=True)
