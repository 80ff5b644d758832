"""Listing the user's files under a folder, and finding one by a name that was typed on another system."""

import logging
import os
from collections import deque
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath

from jdococr.errors import UserError, and_more
from jdococr.pages.page import id_key, loose_key
from jdococr.runtime.outputs import CONFIG, generated_names

IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".jp2", ".j2k", ".webp", ".bmp", ".gif", ".ppm", ".pgm"}
IMAGE_SUFFIXES |= {".heic", ".heif"}
# Operating systems and NAS drives keep these folders for themselves.
_SYSTEM_FOLDERS = {"__MACOSX", "lost+found", "System Volume Information", "$RECYCLE.BIN", "@eaDir"}
log = logging.getLogger(__name__)


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root
        # Reading `names` fills this with the subfolders that could not be listed, and the reason for each.
        self.unreadable: dict[Path, str] = {}

    @cached_property
    def names(self) -> list[PurePosixPath]:
        """List every file that is not hidden, relative to the root, in an order that is the same on every system.

        A folder that links lead to is listed once, however many links there are.
        """
        names: list[PurePosixPath] = []
        root = self.root.resolve()
        waiting, seen = deque([PurePosixPath()]), set(root.parents)
        while waiting:
            folder = waiting.popleft()
            if (target := (root / folder).resolve()) in seen:
                continue
            seen.add(target)
            for entry in self._entries(folder):
                if not entry.is_dir():
                    names.append(folder / entry.name)
                elif entry.is_symlink():  # Links come last, so that a folder is listed under its own name.
                    waiting.append(folder / entry.name)
                else:
                    waiting.appendleft(folder / entry.name)
        return sorted(names, key=lambda name: id_key(str(name)))

    @cached_property
    def images(self) -> list[PurePosixPath]:
        return self.with_suffix(IMAGE_SUFFIXES)

    def with_suffix(self, suffixes: Collection[str]) -> list[PurePosixPath]:
        return [name for name in self.names if name.suffix.lower() in suffixes]

    def is_generated(self, name: PurePosixPath) -> bool:
        return bool(self._generated) and not self._generated.isdisjoint((name, *name.parents))

    def without_generated(self, names: list[PurePosixPath]) -> list[PurePosixPath]:
        """Leave out what jdococr's own jobs wrote. If there is nothing else, the user must mean those files."""
        theirs = [name for name in names if not self.is_generated(name)]
        if 0 < len(theirs) < len(names):
            skipped = self._generated & {part for name in names for part in (name, *name.parents)}
            log.warning("%s: not read, because jdococr wrote them: %s", self.root, and_more(sorted(map(str, skipped))))
        return theirs or names

    def find(self, name: PurePosixPath) -> Path | None:
        if os.path.isfile(path := self.root / name):  # noqa: PTH113  # `Path.is_file` raises if the name is too long.
            return path
        return self._only(self._by_name.get(loose_key(name), []))

    def find_image(self, page_id: str) -> Path | None:
        """Return the image whose stem is `page_id`, with or without its folder."""
        names = self._by_stem.get(loose_key(page_id), [])
        return self._only([name for name in names if name.stem == page_id] or names)

    def _entries(self, folder: PurePosixPath) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(self.root / folder) as entries:
                visible = (entry for entry in entries if entry.name[0] != "." and entry.name not in _SYSTEM_FOLDERS)
                return sorted(visible, key=lambda entry: entry.name)
        except OSError as error:
            if not folder.parts:
                raise
            self.unreadable[self.root / folder] = reason = f"this folder cannot be read ({error.strerror})"
            log.warning("%s: %s", self.root / folder, reason)
            return []

    @cached_property
    def _generated(self) -> set[PurePosixPath]:
        folders = (name.parent for name in self.names if name.name == CONFIG)
        return {folder / name for folder in folders for name in generated_names(self.root / folder)}

    @cached_property
    def _by_name(self) -> dict[str, list[PurePosixPath]]:
        index: dict[str, list[PurePosixPath]] = {}
        for name in self.names:
            index.setdefault(loose_key(name), []).append(name)
        return index

    @cached_property
    def _by_stem(self) -> dict[str, list[PurePosixPath]]:
        index: dict[str, list[PurePosixPath]] = {}
        for name in self.images:
            for stem in {name.stem, str(name.with_suffix(""))}:
                index.setdefault(loose_key(stem), []).append(name)
        return index

    def _only(self, names: Sequence[PurePosixPath]) -> Path | None:
        if len(names) > 1:
            raise UserError(f"{self.root}: {names[0]} and {names[1]} could be the same page; rename or remove one")
        return self.root / names[0] if names else None
