"""What `jdococr report` takes."""

from dataclasses import dataclass, field

from jdococr.outputs import JobConfig


@dataclass
class ReportConfig(JobConfig):
    # Runs, or folders that hold them. With none, all under runs/.
    paths: list[str] = field(default_factory=list)
    # Show the paper's VJRODa results below the measured ones.
    published: bool = True
