"""What `jdococr eval` takes."""

from dataclasses import dataclass, field

from jdococr.models.settings import ModelSettings
from jdococr.ocr.settings import DecodeSettings, EngineSettings
from jdococr.outputs import JobConfig
from jdococr.pages.sets import PageSetSettings


@dataclass
class EvalConfig(JobConfig):
    model: ModelSettings = field(default_factory=ModelSettings)
    benchmark: PageSetSettings = field(default_factory=PageSetSettings)
    decode: DecodeSettings = field(default_factory=DecodeSettings)
    engine: EngineSettings = field(default_factory=EngineSettings)
    # Makes a tiny model's weights. Decoding is greedy and draws nothing.
    seed: int = 42
