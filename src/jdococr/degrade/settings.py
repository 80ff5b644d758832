"""What `jdococr degrade` takes."""

from dataclasses import dataclass, field

from jdococr.errors import UserError, require_at_least
from jdococr.pages.sets import PageSetSettings
from jdococr.runtime.outputs import JobConfig


@dataclass
class DegradeConfig(JobConfig):
    benchmark: PageSetSettings = field(default_factory=PageSetSettings)
    # A copy of every page for each, from 0, which is the page as it is, to 4.
    strengths: list[int] = field(default_factory=lambda: [0, 1, 2, 3, 4])
    # Any of show_through, low_resolution, grain, binarised and jpeg, all on each copy.
    defects: list[str] = field(default_factory=lambda: ["show_through", "low_resolution", "grain", "jpeg"])
    seed: int = 0

    def __post_init__(self) -> None:
        require_at_least(0, "", self, "seed")
        if not self.strengths or not self.defects or not set(self.strengths) <= set(range(5)):
            raise UserError("give at least one of defects=, and strengths from 0 to 4, as in strengths=0,2,4")
