"""The elements of a page, in reading order."""

from dataclasses import dataclass
from pathlib import Path

# These are the paper's sizes. Each is used in both orientations.
PICTURE_SIZES = ((1024, 1024), (1152, 896), (1152, 864), (1248, 832), (1280, 720), (1344, 576))
MAX_CAPTION_CHARACTERS = 200


@dataclass(frozen=True)
class Drawing:
    kind: str
    seed: int


@dataclass(frozen=True)
class Figure:
    picture: Path | Drawing
    # This is the width divided by the height.
    aspect: float
    caption: str


@dataclass(frozen=True)
class Elements:
    title: str | None
    # A string is a paragraph.
    blocks: tuple[str | Figure, ...]

    def label(self, captions: bool = True) -> str:
        parts = [block if isinstance(block, str) else block.caption if captions else "" for block in self.blocks]
        return "\n\n".join(filter(None, [self.title, *parts]))
