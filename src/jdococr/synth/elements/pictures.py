"""The user's own pictures and their captions."""

import random
from pathlib import Path, PurePosixPath

from jdococr.errors import UserError
from jdococr.pages.figures import FIGURES, PICTORIAL
from jdococr.pages.folders import Folder
from jdococr.pages.images import picture_at, upright_size
from jdococr.pages.writer import METADATA
from jdococr.runtime.files import digest, read_rows
from jdococr.runtime.text import read_text
from jdococr.synth.elements.page import MAX_CAPTION_CHARACTERS
from jdococr.synth.texts.text import one_line


class PictureFolder:
    """A folder of pictures. A caption is in `name.txt` beside the picture, or in its row of `metadata.jsonl`."""

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise UserError(f"{root}: there is no such folder; give figures= a folder of pictures")
        self._folder = Folder(root.absolute())
        self._captions: dict[Path | None, str] = {}
        self._names = (
            self._extracted_figures()
            if (root / FIGURES).is_file()
            else self._folder.without_generated(self._folder.images)
        )
        if not self._names:
            raise UserError(f"{root}: there are no pictures here; give figures= a folder of PNG or JPEG files")
        if listing := self._folder.find(PurePosixPath(METADATA)):
            for _, row in read_rows(listing):
                name = PurePosixPath(str(row.get("file_name", "")).replace("\\", "/"))
                self._captions[self._folder.find(name)] = str(row.get("caption") or row.get("text") or "")

    def _extracted_figures(self) -> list[PurePosixPath]:
        """List the pictures that `jdococr figures` found, without duplicates, ornaments and artifacts."""
        groups: dict[str, PurePosixPath] = {}
        for _, row in read_rows(self._folder.root / FIGURES):
            if row["class"] in PICTORIAL and (path := self._folder.root / row["crop"]).is_file():
                groups.setdefault(row["duplicate_group"], PurePosixPath(row["crop"]))
                caption = (row.get("caption") or {}).get("text", "")
                self._captions[path] = caption if len(caption) <= MAX_CAPTION_CHARACTERS else ""
        return list(groups.values())

    @property
    def fingerprint(self) -> str:
        """Hash only the names, so that a damaged picture can be replaced without starting the job again."""
        return digest([str(name) for name in self._names])[:16]

    def sample(self, rng: random.Random) -> tuple[Path, float, str]:
        """Return a random picture, its aspect ratio, and its caption, which may be empty."""
        name = rng.choice(self._names)
        path = self._folder.root / name
        width, height = upright_size(picture_at(path))
        sidecar = self._folder.find(name.with_suffix(".txt"))
        caption = one_line(read_text(sidecar) if sidecar else self._captions.get(path, ""))
        if len(caption) > MAX_CAPTION_CHARACTERS:
            raise UserError(f"{sidecar or path}: the caption has over {MAX_CAPTION_CHARACTERS} characters; shorten it")
        return path, width / height, caption
