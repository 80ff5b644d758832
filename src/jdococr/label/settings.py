"""What `jdococr label` takes."""

from dataclasses import dataclass, field

from jdococr.errors import require_at_least
from jdococr.pages.transcription import Policy
from jdococr.runtime.settings import BulkConfig, PruneConfig


@dataclass
class LabelConfig(BulkConfig, PruneConfig):
    # PDFs, or folders of them.
    paths: list[str] = field(default_factory=list)
    dpi: int = 150
    policy: Policy = field(default_factory=Policy)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(36, "", self, "dpi")
