"""What `jdococr check` takes."""

from dataclasses import dataclass, field

from jdococr.errors import UserError
from jdococr.models.settings import ModelSettings
from jdococr.pages.sets import PageSetSettings
from jdococr.runtime.outputs import JobConfig


@dataclass
class CheckConfig(JobConfig):
    # A page set. With none, and no data=, the machine is checked.
    paths: list[str] = field(default_factory=list)
    data: PageSetSettings = field(default_factory=PageSetSettings)
    # The model whose tokenizer, context and resolution the pages are held to.
    model: ModelSettings = field(default_factory=ModelSettings)
    # The pages that you will score on. None is the set's own test split, if it has one.
    benchmark: PageSetSettings = field(default_factory=PageSetSettings)

    def __post_init__(self) -> None:
        if len(self.paths) + bool(self.data.path) > 1:
            raise UserError("check takes one page set at a time; name a second with benchmark.path= to compare them")
