"""What `jdococr synth` takes."""

from dataclasses import dataclass, field
from typing import Annotated

from jdococr.errors import UserError, require_choice
from jdococr.pages.transcription import Policy
from jdococr.runtime.checked import Checked, Count, Natural, Share, Url, at_least, one_of
from jdococr.runtime.settings import BulkConfig

MAX_COLUMNS = 4
# This is the length of JSSODa's longest page.
MAX_CHARACTERS = 3000
# These are the features of real pages that `preset.without` can leave out.
OLD_SPELLING, VARIANT_KANA, WORN_TYPE, RIGHT_TO_LEFT, READINGS = REAL_FEATURES = (
    "old_spelling",
    "variant_kana",
    "worn_type",
    "right_to_left",
    "readings",
)
ROLES = ("writer", "prompter", "painter", "captioner", "judge")


@dataclass
class Preset(Checked, section="preset"):
    """What the pages look like. The defaults are Synth-JDoc's."""

    name: str = "synthjdoc"
    # Make books, notices, reports, magazines and newspapers on real paper sizes, in place of the paper's eight layouts.
    real: bool = False
    # vertical, horizontal or both.
    direction: Annotated[str, one_of(("vertical", "horizontal", "both"))] = "both"
    min_columns: Annotated[int, one_of(range(1, MAX_COLUMNS + 1))] = 1
    max_columns: int = MAX_COLUMNS
    # This share of the pages whose text has a title shows it.
    title_share: Share = 0.25
    # A page gets up to one figure for every two paragraphs, and never more than this.
    max_figures: Natural = 5
    black_ink: bool = False
    # The shares of pages with each kind of noise. The rest are clean.
    scan_share: Share = 0.3
    augraphy_share: Share = 0.3
    # The share that looks like a bad copy, with low resolution, JPEG, binarising, grain and show-through.
    copy_share: Share = 0.0
    # For ablations, figures or captions are painted over, and the rest of the page stays as it is.
    hide_figures: bool = False
    hide_captions: bool = False
    # For ablations of real pages: any of old_spelling, variant_kana, worn_type, right_to_left and readings.
    without: list[str] = field(default_factory=list)
    # chromium, or gemini to have an image generator draw each page.
    renderer: Annotated[str, one_of(("chromium", "gemini"))] = "chromium"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("preset.max_columns", self.max_columns, range(self.min_columns, MAX_COLUMNS + 1))
        for feature in self.without:
            require_choice("preset.without", feature, REAL_FEATURES)
        if round(self.scan_share + self.augraphy_share + self.copy_share, 9) > 1:
            raise UserError("preset.scan_share, augraphy_share and copy_share add up to more than 1; lower one")
        if self.real and (self.renderer, self.min_columns, self.max_columns) != ("chromium", 1, MAX_COLUMNS):
            raise UserError("real pages choose their own columns and are set by Chromium; leave those keys out")


@dataclass
class TableSettings:
    """The settings for texts in a hub set or a Parquet file."""

    # The hub set's configuration, such as 20231101.ja.
    subset: str | None = None
    split: str = "train"
    revision: str | None = None
    column: str = "text"


@dataclass
class SplitSettings(Checked, section="splits"):
    # The share of source documents held out. With neither share there are no splits.
    validation: Share = 0.0
    test: Share = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.validation + self.test >= 1:
            raise UserError("splits.validation and splits.test leave nothing to train on; lower one")


@dataclass
class Served(Checked, section=None):
    url: Url | None = None
    model: str | None = None
    key_env: str | None = None


@dataclass
class ModelRoles(Checked, section="models"):
    """Each role is an OpenAI-compatible server. A role with none is done without a model."""

    # The server of every role but the painter, unless the role names its own.
    url: Url | None = None
    # The model on that server. None is the paper's for each role.
    model: str | None = None
    # The environment variable that holds the server's key, if it wants one.
    key_env: str | None = None
    writer: Served = field(default_factory=Served)
    prompter: Served = field(default_factory=Served)
    painter: Served = field(default_factory=Served)
    captioner: Served = field(default_factory=Served)
    judge: Served = field(default_factory=Served)
    # Paint with diffusers on this machine. models.painter.model may then be a folder.
    diffusers: bool = False
    # The number of requests in flight at once, to all the servers together.
    concurrency: Count = 16
    # The token limit of the writer's texts.
    max_tokens: Count = 1536
    # Have the judge check everything that a model writes or paints.
    safety: bool = True
    # A file of words, one a line. Whatever a model writes with one of them is rejected.
    blocked_words: str | None = None


@dataclass
class GeminiSettings(Checked, section="gemini"):
    """The settings for preset=nanobanana. The key is in GEMINI_API_KEY."""

    model: str = "gemini-3-pro-image"
    # 1K, 2K or 4K.
    size: Annotated[str, one_of(("1K", "2K", "4K"))] = "1K"
    # None is Google's own address.
    url: Url | None = None


@dataclass
class SynthConfig(BulkConfig):
    # .txt, .md, .jsonl and .parquet files, folders of them, or ids of data sets on the hub.
    paths: list[str] = field(default_factory=list)
    preset: Preset = field(default_factory=Preset)
    policy: Policy = field(default_factory=Policy)
    # None makes one page of each text, or as many as a long one needs.
    pages: Count | None = None
    seed: Natural = 0
    # A longer text is cut into passages of about 700 characters.
    max_characters: Annotated[int, at_least(20, MAX_CHARACTERS)] = MAX_CHARACTERS
    # A file of nouns, one a line, or a JUMAN dictionary. The writer makes a text about each.
    nouns: str | None = None
    table: TableSettings = field(default_factory=TableSettings)
    # A folder of pictures. None has the painter make them, or with no painter draws charts and scenes.
    figures: str | None = None
    # A font file, a folder, "installed", or family names. None is what `jdococr fonts` fetched, or "installed".
    fonts: str | None = None
    # Chromium's program. None finds it on PATH.
    chromium: str | None = None
    # png or jpeg.
    image_format: Annotated[str, one_of(("png", "jpeg"))] = "png"
    splits: SplitSettings = field(default_factory=SplitSettings)
    # A file of page ids to leave out, as the contact sheet saves it. It stays in force for later runs.
    exclude: str | None = None
    # Also write parquet/, in Synth-JDoc's schema, ready to upload to the hub.
    parquet: bool = False
    models: ModelRoles = field(default_factory=ModelRoles)
    gemini: GeminiSettings = field(default_factory=GeminiSettings)
    # Agree to the requests that preset=nanobanana pays for.
    confirm: bool = False
