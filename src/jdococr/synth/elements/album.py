"""The user's own pictures, with the captions that they came with."""

import random
from pathlib import Path, PurePosixPath

from PIL import ExifTags

from jdococr.errors import UserError
from jdococr.files import digest, read_rows, read_text
from jdococr.pages.folders import Folder
from jdococr.pages.images import opened
from jdococr.pages.page import Page
from jdococr.synth.elements.page import MAX_CAPTION_CHARACTERS
from jdococr.synth.texts.text import one_line

_SIDEWAYS = (5, 6, 7, 8)


def picture_at(path: Path) -> Page:
    """Of a multi-page TIFF, the first."""
    return Page(path.stem, "", str(path), path, frame=1)


class Album:
    """A caption is in `name.txt` beside the picture, or in the `caption` of its row in `metadata.jsonl`."""

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise UserError(f"{root}: there is no such folder; give figures= a folder of pictures")
        self._folder = Folder(root.absolute())
        if not self._folder.images:
            raise UserError(f"{root}: there are no pictures here; give figures= a folder of PNG or JPEG files")
        self._listed: dict[Path | None, str] = {}
        if listing := self._folder.find(PurePosixPath("metadata.jsonl")):
            for _, row in read_rows(listing):
                name = PurePosixPath(str(row.get("file_name", "")).replace("\\", "/"))
                self._listed[self._folder.find(name)] = str(row.get("caption") or row.get("text") or "")

    @property
    def fingerprint(self) -> str:
        """A damaged picture may be replaced without starting again."""
        return digest([str(name) for name in self._folder.images])[:16]

    def pick(self, chance: random.Random) -> tuple[Path, float, str]:
        """A picture, its aspect, and its caption, which may be empty."""
        name = chance.choice(self._folder.images)
        path = self._folder.root / name
        with opened(picture_at(path)) as (image, _):
            sideways = image.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS and image.format != "TIFF"
            aspect = image.height / image.width if sideways else image.width / image.height
        beside = self._folder.find(name.with_suffix(".txt"))
        caption = one_line(read_text(beside) if beside else self._listed.get(path, ""))
        if len(caption) > MAX_CAPTION_CHARACTERS:
            raise UserError(f"{beside or path}: the caption has over {MAX_CAPTION_CHARACTERS} characters; shorten it")
        return path, aspect, caption
