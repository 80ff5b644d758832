"""What `jdococr ocr` takes."""

from dataclasses import dataclass, field

from jdococr.errors import require_at_least
from jdococr.inference.settings import DecodeSettings, EngineSettings
from jdococr.models.settings import ModelSettings
from jdococr.runtime.settings import BulkConfig, PruneConfig


@dataclass
class OcrConfig(BulkConfig, PruneConfig):
    # PDFs, images, and folders of them.
    paths: list[str] = field(default_factory=list)
    model: ModelSettings = field(default_factory=ModelSettings)
    decode: DecodeSettings = field(default_factory=lambda: DecodeSettings("guarded"))
    engine: EngineSettings = field(default_factory=EngineSettings)
    # PDF pages are rendered at this resolution.
    dpi: int = 200
    # How many of the least confident pages proofread.csv lists, after all that looped or were cut short.
    proofread: int = 100
    # The seed of a tiny model's random weights.
    seed: int = 42

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(18, "", self, "dpi")
        require_at_least(0, "", self, "proofread")
