"""What `jdococr figures` takes. docs/figures.md says how the thresholds were measured."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from jdococr.runtime.checked import Checked, Count, Share, Url, at_least, one_of
from jdococr.runtime.settings import BulkConfig, PruneConfig

EMBEDDER = "facebook/dinov2-small"


def is_sscd(model: str) -> bool:
    return Path(model).expanduser().is_file()


@dataclass
class DetectorSettings(Checked, section="detector"):
    # An object detector on the hub or in a folder, in place of ours.
    path: str | None = None
    # Which of its labels are figures. With none, labels are chosen by their names.
    labels: list[str] = field(default_factory=list)
    # The detector's confidence threshold. A lower one finds more figures.
    threshold: Share = 0.5


@dataclass
class DuplicateSettings(Checked, section="duplicates"):
    enabled: bool = True
    # SSCD's TorchScript file, or an image model on the hub or in a folder.
    model: str = EMBEDDER
    # At most this many of the perceptual hash's 64 bits may differ between copies.
    distance: Annotated[int, one_of(range(25))] = 12
    # The minimum cosine similarity of two copies' embeddings. None is 0.75 for SSCD, and otherwise 0.7.
    similarity: Share | None = None


@dataclass
class CaptionSettings(Checked, section="captions"):
    # An OpenAI-compatible server with a vision model. With none there are no captions.
    url: Url | None = None
    # None is the server's only model.
    model: str | None = None
    # The environment variable that holds the server's key, if it wants one.
    key_env: str | None = None
    # The captions' language, such as French. None is that of the book's text, or Japanese where there is no text.
    language: str | None = None
    concurrency: Count = 16


@dataclass
class FiguresConfig(BulkConfig, PruneConfig):
    # Images, multi-page TIFFs, PDFs, or folders of them.
    paths: list[str] = field(default_factory=list)
    # The model/ of jdococr finder. None is the weights that come with jdococr.
    finder: str | None = None
    detector: DetectorSettings = field(default_factory=DetectorSettings)
    # A figure whose class has a lower confidence becomes Other.
    min_confidence: Share = 0.7
    # A PDF's figures are cropped at this resolution.
    dpi: Annotated[int, at_least(36)] = 200
    # The format of the crops: jpeg or png.
    image_format: Annotated[str, one_of(("jpeg", "png"))] = "jpeg"
    duplicates: DuplicateSettings = field(default_factory=DuplicateSettings)
    captions: CaptionSettings = field(default_factory=CaptionSettings)
    # The pages' text, for captions: output of jdococr ocr. Without it, a PDF's own text, or name.txt beside a scan.
    texts: str | None = None
    # Also write figures.parquet, with the crops in it.
    parquet: bool = False
