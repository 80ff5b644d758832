"""The settings of `jdococr report`."""

from dataclasses import dataclass, field

from jdococr.runtime.checked import Natural
from jdococr.runtime.outputs import JobConfig


@dataclass
class ReportConfig(JobConfig):
    # These are runs, or folders that hold runs. If none is given, all runs under runs/ are used.
    paths: list[str] = field(default_factory=list)
    # Show the paper's VJRODa results below the measured ones.
    published: bool = True
    # The other runs are tested against this one. Give its name or its folder. None means the best run.
    baseline: str | None = None
    # The images of this many of the worst pages are copied into the report. The other images are only linked.
    images: Natural = 200
