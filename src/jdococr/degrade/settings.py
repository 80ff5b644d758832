"""What `jdococr degrade` takes."""

from dataclasses import dataclass, field

from jdococr.errors import UserError
from jdococr.pages.sets import PageSetSettings
from jdococr.runtime.checked import Natural
from jdococr.runtime.settings import PruneConfig


@dataclass
class DegradeConfig(PruneConfig):
    benchmark: PageSetSettings = field(default_factory=PageSetSettings)
    # Every page gets a copy at each of these strengths, from 0, which is no damage, to 4.
    strengths: list[int] = field(default_factory=lambda: [0, 1, 2, 3, 4])
    # Choose from show_through, low_resolution, grain, binarised and jpeg. Each copy gets all that are chosen.
    defects: list[str] = field(default_factory=lambda: ["show_through", "low_resolution", "grain", "jpeg"])
    seed: Natural = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.strengths or not self.defects or not set(self.strengths) <= set(range(5)):
            raise UserError("give at least one of defects=, and strengths from 0 to 4, as in strengths=0,2,4")
