"""Page sets kept as image files: listed in JSON Lines, or each beside a text file."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from jdococr.errors import UserError, and_more
from jdococr.pages.page import (
    FILE_KEYS,
    TEXT_KEYS,
    Page,
    TextInput,
    clean_label,
    id_key,
    id_of,
    loose_key,
    metadata_of,
    text_of,
)
from jdococr.pages.predictions import read_corrected
from jdococr.runtime.files import Row, read_text

IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".jp2", ".j2k", ".webp", ".bmp", ".gif", ".ppm", ".pgm"}
log = logging.getLogger(__name__)


class Folder:
    """Finds files under a folder by names that were typed on another system."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @cached_property
    def names(self) -> list[PurePosixPath]:
        """List every file that is not hidden, relative to the root, in an order that is the same on every system."""
        names: list[PurePosixPath] = []
        for parent, folders, files in os.walk(self.root, followlinks=True):
            folders[:] = [name for name in folders if not name.startswith(".") and name != "__MACOSX"]
            base = PurePosixPath(Path(parent).relative_to(self.root).as_posix())
            names += [base / name for name in files if not name.startswith(".")]
        return sorted(names, key=lambda name: id_key(str(name)))

    @cached_property
    def images(self) -> list[PurePosixPath]:
        return [name for name in self.names if name.suffix.lower() in IMAGE_SUFFIXES]

    def find(self, name: PurePosixPath) -> Path | None:
        if (path := self.root / name).is_file():
            return path
        return self._only(self._by_name.get(loose_key(name), []))

    def find_image(self, page_id: str) -> Path | None:
        """Return the image whose stem is `page_id`, with or without its folder."""
        names = self._by_stem.get(loose_key(page_id), [])
        return self._only([name for name in names if name.stem == page_id] or names)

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


def read_listed(listing: Path, *, with_images: bool = True, with_metadata: bool = False) -> list[Page]:
    """Read the pages of a JSON Lines file. A row with no file name gets the image that is named after its id.

    Predictions can be read as pages too, so that one engine can be scored against another.
    """
    folder = Folder(listing.parent)
    rows = list(read_corrected(listing))
    names = [_file_name(row) for _, row in rows]
    stem_ids = _stem_ids([name for name in names if name])
    pages = []
    for (place, row), name in zip(rows, names, strict=True):
        frame = _frame(row, place)
        page_id = id_of(row, place)
        if name is None and isinstance(row.get("input"), str):
            pages.append(
                Page(page_id or place.rpartition(":")[2], text_of(row, place), place, TextInput(row["input"], place))
            )
            continue
        if page_id is None:
            if name is None:
                raise UserError(f"{place}: this row has neither 'file_name' nor 'id'; add one")
            page_id = stem_ids[name] + (f"/{frame}" if frame else "")
        image = (folder.find(name) if name else folder.find_image(page_id)) if with_images else None
        page = Page(page_id, clean_label(text_of(row, place, (*TEXT_KEYS, "pred"))), place, image, frame)
        pages.append(replace(page, metadata=metadata_of(row)) if with_metadata else page)
    return pages


def read_paired(folder: Folder) -> list[Page]:
    """Read the pages of a folder where `name.png` lies beside `name.gt.txt` or `name.txt`."""
    stem_ids = _stem_ids(folder.images)
    pages, used = [], set()
    for name in folder.images:
        image = folder.root / name
        label = folder.find(name.with_suffix(".gt.txt")) or folder.find(name.with_suffix(".txt"))
        if label is None:
            raise UserError(f"{image}: this image has no text; put {name.stem}.txt beside it, or add a metadata.jsonl")
        used.add(loose_key(label))
        pages.append(Page(stem_ids[name], clean_label(read_text(label).rstrip("\n")), str(image), image))
    texts = [name for name in folder.names if name.suffix.lower() == ".txt"]
    if pages and (spare := [str(name) for name in texts if loose_key(folder.root / name) not in used]):
        log.warning("%s: not read, because no image goes with them: %s", folder.root, and_more(spare))
    return pages


def _stem_ids(names: Sequence[PurePosixPath]) -> dict[PurePosixPath, str]:
    """An image's id is its stem, with its folder where two clash."""
    counts = Counter(id_key(name.stem) for name in set(names))
    return {name: name.stem if counts[id_key(name.stem)] == 1 else str(name.with_suffix("")) for name in names}


def _file_name(row: Row) -> PurePosixPath | None:
    name = next((row[key].strip() for key in FILE_KEYS if isinstance(row.get(key), str)), "")
    return PurePosixPath(name.replace("\\", "/")) if name else None


def _frame(row: Row, place: str) -> int | None:
    frame = row.get("frame")
    if frame is not None and not (isinstance(frame, int) and frame >= 1):
        raise UserError(f"{place}: 'frame' is {frame!r}; give a whole number, counting from 1")
    return frame
