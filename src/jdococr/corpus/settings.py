"""What `jdococr corpus` takes."""

from dataclasses import dataclass, field
from typing import Annotated

from jdococr.inference.settings import EngineSettings
from jdococr.models.settings import ModelSettings
from jdococr.runtime.checked import Checked, Share, at_least
from jdococr.runtime.settings import BulkConfig, PruneConfig


@dataclass
class RefineSettings(Checked, section="refine"):
    # The refiner takes about this many characters at a time. None is as many as it was trained on, or else 600.
    characters: Annotated[int, at_least(20)] | None = None
    # The largest share of a piece that it may delete, not counting white space.
    max_deleted: Share = 0.3


@dataclass
class CorpusConfig(BulkConfig, PruneConfig):
    # PDFs; scans; JSON of Azure Document Intelligence or YomiToku; XML of NDLOCR; output of jdococr ocr; or folders.
    paths: list[str] = field(default_factory=list)
    # Join the files in each folder, or the scans that ocr read from it, into one document, in counting order.
    by_folder: bool = False
    # Two documents are near duplicates if this share of their five-character pieces is common to both.
    similarity: Share = 0.8
    # The refiner: model.path= from jdococr refiner, or engine=server. With neither, the rules work alone.
    model: ModelSettings = field(default_factory=ModelSettings)
    engine: EngineSettings = field(default_factory=EngineSettings)
    refine: RefineSettings = field(default_factory=RefineSettings)

    @property
    def refines(self) -> bool:
        return bool(self.model.path or self.model.family or self.engine.url)
