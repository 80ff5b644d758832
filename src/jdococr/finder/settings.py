"""What `jdococr finder` takes."""

from dataclasses import dataclass, field

from jdococr.errors import require_at_least, require_share
from jdococr.runtime.settings import BulkConfig


@dataclass
class BookSettings:
    # Scans of made-up books to train on, beside any that are labelled.
    pages: int = 0
    # The share of them that show a cover, which is no figure.
    covers: float = 0.08
    # Font files or folders for them, beside those that `jdococr fonts` fetched.
    fonts: list[str] = field(default_factory=list)
    # Folders of clip art or other pictures to print in them.
    pictures: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        require_at_least(0, "books", self, "pages")
        require_share("books", self, "covers")


@dataclass
class Schedule:
    # With none, the network stays as it starts.
    steps: int = 600
    batch: int = 8
    lr: float = 3e-4


@dataclass
class FinderConfig(BulkConfig):
    # COCO files, Pascal VOC files, folders of either, or page sets from `synth`.
    paths: list[str] = field(default_factory=list)
    # What your labels mean, as label:class, such as 図版:illustration,印:decorative. Plain English ones need none.
    classes: list[str] = field(default_factory=list)
    # The weights to start from: shipped, scratch, or the model/ of an earlier run.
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
