"""What `jdococr synth` takes."""

from dataclasses import dataclass, field

from jdococr.errors import UserError, require_at_least, require_choice, require_share
from jdococr.pages.transcription import Policy
from jdococr.runtime.client import require_url
from jdococr.runtime.settings import BulkConfig

MAX_COLUMNS = 4
# This is the length of JSSODa's longest page.
MAX_CHARACTERS = 3000
ROLES = ("writer", "prompter", "painter", "captioner", "judge")


@dataclass
class Preset:
    """What the pages look like. The defaults are Synth-JDoc's."""

    name: str = "synthjdoc"
    # Make books, notices, reports, magazines and newspapers on real paper sizes, in place of the paper's eight layouts.
    real: bool = False
    # vertical, horizontal or both.
    direction: str = "both"
    min_columns: int = 1
    max_columns: int = MAX_COLUMNS
    # This share of the pages whose text has a title shows it.
    title_share: float = 0.25
    # A page gets up to one figure for every two paragraphs, and never more than this.
    max_figures: int = 5
    black_ink: bool = False
    # The shares of pages with each kind of noise. The rest are clean.
    scan_share: float = 0.3
    augraphy_share: float = 0.3
    # The share that looks like a bad copy, with low resolution, JPEG, binarising, grain and show-through.
    copy_share: float = 0.0
    # For ablations, figures or captions are painted over, and the rest of the page stays as it is.
    hide_figures: bool = False
    hide_captions: bool = False
    # chromium, or gemini to have an image generator draw each page.
    renderer: str = "chromium"

    def __post_init__(self) -> None:
        require_choice("preset.direction", self.direction, ("vertical", "horizontal", "both"))
        require_choice("preset.renderer", self.renderer, ("chromium", "gemini"))
        require_choice("preset.min_columns", self.min_columns, range(1, MAX_COLUMNS + 1))
        require_choice("preset.max_columns", self.max_columns, range(self.min_columns, MAX_COLUMNS + 1))
        require_at_least(0, "preset", self, "max_figures")
        require_share("preset", self, "title_share", "scan_share", "augraphy_share", "copy_share")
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
class SplitSettings:
    # The share of source documents held out. With neither share there are no splits.
    validation: float = 0.0
    test: float = 0.0

    def __post_init__(self) -> None:
        require_share("splits", self, "validation", "test")
        if self.validation + self.test >= 1:
            raise UserError("splits.validation and splits.test leave nothing to train on; lower one")


@dataclass
class Served:
    url: str | None = None
    model: str | None = None
    key_env: str | None = None


@dataclass
class ModelRoles:
    """Each role is an OpenAI-compatible server. A role with none is done without a model."""

    # The server of every role but the painter, unless the role names its own.
    url: str | None = None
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
    concurrency: int = 16
    # The token limit of the writer's texts.
    max_tokens: int = 1536
    # Have the judge check everything that a model writes or paints.
    safety: bool = True
    # A file of words, one a line. Whatever a model writes with one of them is rejected.
    blocked_words: str | None = None

    def __post_init__(self) -> None:
        require_at_least(1, "models", self, "concurrency", "max_tokens")
        require_url("models.url", self.url)
        for role in ROLES:
            require_url(f"models.{role}.url", getattr(self, role).url)


@dataclass
class GeminiSettings:
    """The settings for preset=nanobanana. The key is in GEMINI_API_KEY."""

    model: str = "gemini-3-pro-image-preview"
    # 1K, 2K or 4K.
    size: str = "1K"
    # None is Google's own address.
    url: str | None = None

    def __post_init__(self) -> None:
        require_choice("gemini.size", self.size, ("1K", "2K", "4K"))
        require_url("gemini.url", self.url)


@dataclass
class SynthConfig(BulkConfig):
    # .txt, .md, .jsonl and .parquet files, folders of them, or ids of data sets on the hub.
    paths: list[str] = field(default_factory=list)
    preset: Preset = field(default_factory=Preset)
    policy: Policy = field(default_factory=Policy)
    # None makes one page of each text, or as many as a long one needs.
    pages: int | None = None
    seed: int = 0
    # A longer text is cut into passages of about 700 characters.
    max_characters: int = MAX_CHARACTERS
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
    image_format: str = "png"
    splits: SplitSettings = field(default_factory=SplitSettings)
    # A file of page ids to leave out, as the contact sheet saves it. It stays in force for later runs.
    exclude: str | None = None
    # Also write parquet/, in Synth-JDoc's schema, ready to upload to the hub.
    parquet: bool = False
    models: ModelRoles = field(default_factory=ModelRoles)
    gemini: GeminiSettings = field(default_factory=GeminiSettings)
    # Agree to the requests that preset=nanobanana pays for.
    confirm: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(1, "", self, "pages")
        require_at_least(0, "", self, "seed")
        require_choice("image_format", self.image_format, ("png", "jpeg"))
        if not 20 <= self.max_characters <= MAX_CHARACTERS:
            raise UserError(f"max_characters={self.max_characters} is out of range; give 20 to {MAX_CHARACTERS}")
