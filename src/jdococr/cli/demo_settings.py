"""The settings of `jdococr demo`."""

from dataclasses import dataclass

from jdococr.errors import require_at_least
from jdococr.runtime.outputs import JobConfig


@dataclass
class DemoConfig(JobConfig):
    # The seed determines the pages and the model's initial weights.
    seed: int = 0
    steps: int = 1500
    test_pages: int = 100

    def __post_init__(self) -> None:
        require_at_least(0, "", self, "seed")
        require_at_least(1, "", self, "steps", "test_pages")
