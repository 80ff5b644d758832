"""The user's own pictures, with the captions that they came with."""

import random
from pathlib import Path, PurePosixPath

from jdococr.errors import UserError
from jdococr.pages.figures import FIGURES, PICTORIAL
from jdococr.pages.folders import Folder
from jdococr.pages.images import picture_at, upright_size
from jdococr.runtime.files import digest, read_rows, read_text
from jdococr.synth.elements.page import MAX_CAPTION_CHARACTERS
from jdococr.synth.texts.text import one_line


class Album:
    """A caption is in `name.txt` beside the picture, or in the `caption` of its row in `metadata.jsonl`."""

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise UserError(f"{root}: there is no such folder; give figures= a folder of pictures")
        self._folder = Folder(root.absolute())
        self._listed: dict[Path | None, str] = {}
        self._names = self._found() if (root / FIGURES).is_file() else self._folder.images
        if not self._names:
            raise UserError(f"{root}: there are no pictures here; give figures= a folder of PNG or JPEG files")
        if listing := self._folder.find(PurePosixPath("metadata.jsonl")):
            for _, row in read_rows(listing):
                name = PurePosixPath(str(row.get("file_name", "")).replace("\\", "/"))
                self._listed[self._folder.find(name)] = str(row.get("caption") or row.get("text") or "")

    def _found(self) -> list[PurePosixPath]:
        """Of the output of `jdococr figures`, one of each group of copies, and no ornament or artifact."""
        groups: dict[str, PurePosixPath] = {}
        for _, row in read_rows(self._folder.root / FIGURES):
            if row["class"] in PICTORIAL and (path := self._folder.root / row["crop"]).is_file():
                groups.setdefault(row["duplicate_group"], PurePosixPath(row["crop"]))
                caption = (row.get("caption") or {}).get("text", "")
                self._listed[path] = caption if len(caption) <= MAX_CAPTION_CHARACTERS else ""
        return list(groups.values())

    @property
    def fingerprint(self) -> str:
        """A damaged picture may be replaced without starting again."""
        return digest([str(name) for name in self._names])[:16]

    def pick(self, rng: random.Random) -> tuple[Path, float, str]:
        """A picture, its aspect, and its caption, which may be empty."""
        name = rng.choice(self._names)
        path = self._folder.root / name
        width, height = upright_size(picture_at(path))
        beside = self._folder.find(name.with_suffix(".txt"))
        caption = one_line(read_text(beside) if beside else self._listed.get(path, ""))
        if len(caption) > MAX_CAPTION_CHARACTERS:
            raise UserError(f"{beside or path}: the caption has over {MAX_CAPTION_CHARACTERS} characters; shorten it")
        return path, width / height, caption
