"""What `jdococr label` takes."""

from dataclasses import dataclass, field
from typing import Annotated

from jdococr.pages.transcription import Policy
from jdococr.runtime.checked import at_least
from jdococr.runtime.settings import BulkConfig, PruneConfig


@dataclass
class LabelConfig(BulkConfig, PruneConfig):
    # PDFs, or folders of them.
    paths: list[str] = field(default_factory=list)
    dpi: Annotated[int, at_least(36)] = 150
    policy: Policy = field(default_factory=Policy)
