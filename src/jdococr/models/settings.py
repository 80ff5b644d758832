"""What `model=` takes."""

from dataclasses import dataclass, field
from typing import Annotated

from jdococr.runtime.checked import Checked, Count, one_of

# This is the paper's prompt. Scores are comparable with the published ones only under exactly this text.
PROMPT = "この画像内のテキストを日本語の読み順に従って全て出力してください。出力は画像内のテキストのみとしてください。"
PRECISIONS = ("auto", "bf16", "fp32")
# The paper reads at most this many tokens from one page.
MAX_NEW_TOKENS = 3072
RESOLUTION_KEYS = ("min_pixels", "max_pixels", "max_tiles", "max_tiles_per_side", "max_crops")


@dataclass
class FamilyDefaults:
    """A family's own model and settings, from its file in `conf/model/`."""

    path: str = ""
    revision: str | None = None
    parameters: int = 0
    # These two identify a `config.json` of this family.
    model_type: str = ""
    text_model_type: str | None = None
    resolution: dict[str, int] = field(default_factory=dict)
    repetition_penalty: float = 1.0


@dataclass
class ModelSettings(Checked, section="model"):
    """A setting that is None comes from the export at `path`, or else from the family."""

    family: str | None = None
    # A hub id or a folder, of any image-text-to-text model. Without model=, its config decides the family.
    path: str | None = None
    revision: str | None = None
    # "tiny" is the real class built small, with random weights, offline.
    size: Annotated[str, one_of(("full", "tiny"))] = "full"
    # None is the prompt that the model was trained with, or else the paper's.
    prompt: str | None = None
    # Qwen: the smallest and the largest area that a page is scaled to.
    min_pixels: Count | None = None
    max_pixels: Count | None = None
    # InternVL: the most tiles for a page, not counting the thumbnail.
    max_tiles: Count | None = None
    # SmolVLM: tiles along the page's longer side.
    max_tiles_per_side: Count | None = None
    # Gemma 3: above 1, pan-and-scan adds up to this many crops of an oblong page.
    max_crops: Count | None = None
    # Cut margins and wide gaps out of each page after it is scaled, so that it takes fewer image tokens.
    trim: bool | None = None
    # sdpa or eager, wherever transformers' own attention runs. Packed training has its own.
    attention: Annotated[str, one_of(("sdpa", "eager"))] = "sdpa"
    stock: FamilyDefaults | None = None
