"""The settings of `jdococr demo`."""

from dataclasses import dataclass

from jdococr.runtime.checked import Count, Natural
from jdococr.runtime.outputs import JobConfig


@dataclass
class DemoConfig(JobConfig):
    # The seed determines the pages and the model's initial weights.
    seed: Natural = 0
    steps: Count = 1500
    test_pages: Count = 100
