"""The settings of `jdococr finder`."""

from dataclasses import dataclass, field
from typing import Annotated

from jdococr.runtime.checked import Checked, Natural, NonNegative, Share, at_least
from jdococr.runtime.settings import BulkConfig


@dataclass
class BookSettings(Checked, section="books"):
    # This many synthetic book scans are generated and trained on, in addition to any labelled pages.
    pages: Natural = 0
    # This share of the scans shows a book's cover, which does not count as a figure.
    covers: Share = 0.08
    # The scans use these font files or folders, in addition to the fonts that `jdococr fonts` fetched.
    fonts: list[str] = field(default_factory=list)
    # The scans take clip art or other pictures from these folders.
    pictures: list[str] = field(default_factory=list)


@dataclass
class Schedule(Checked, section=None):
    # With 0 steps, the network keeps its starting weights.
    steps: Natural = 600
    batch: Annotated[int, at_least(2)] = 8
    lr: NonNegative = 3e-4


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
    seed: Natural = 0
