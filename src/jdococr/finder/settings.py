"""The settings of `jdococr finder`."""

from dataclasses import dataclass, field

from jdococr.errors import require_at_least, require_share
from jdococr.runtime.settings import BulkConfig


@dataclass
class BookSettings:
    # This many synthetic book scans are generated and trained on, in addition to any labelled pages.
    pages: int = 0
    # This share of the scans shows a book's cover, which does not count as a figure.
    covers: float = 0.08
    # The scans use these font files or folders, in addition to the fonts that `jdococr fonts` fetched.
    fonts: list[str] = field(default_factory=list)
    # The scans take clip art or other pictures from these folders.
    pictures: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        require_at_least(0, "books", self, "pages")
        require_share("books", self, "covers")


@dataclass
class Schedule:
    # With 0 steps, the network keeps its starting weights.
    steps: int = 600
    batch: int = 8
    lr: float = 3e-4


@dataclass
class FinderConfig(BulkConfig):
    # The labels are COCO files, Pascal VOC files, folders of either, or page sets from `synth`.
    paths: list[str] = field(default_factory=list)
    # Map your labels to classes, such as 図版:illustration,印:decorative. Plain English labels need no mapping.
    classes: list[str] = field(default_factory=list)
    # Training starts from these weights: shipped, scratch, or the model/ folder of an earlier run.
    start: str = "shipped"
    books: BookSettings = field(default_factory=BookSettings)
    detector: Schedule = field(default_factory=Schedule)
    classifier: Schedule = field(default_factory=lambda: Schedule(batch=64))
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(0, "", self, "seed")
        for name in ("detector", "classifier"):
            require_at_least(0, name, getattr(self, name), "steps", "lr")
            require_at_least(2, name, getattr(self, name), "batch")
