"""Page sets kept as image files: listed in JSON Lines, or each beside a text file."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from jdococr.errors import UserError, and_more
from jdococr.pages.folders import Folder
from jdococr.pages.page import FILE_KEYS, TEXT_KEYS, Page, TextInput, clean_label, id_key, id_of, metadata_of, text_of
from jdococr.pages.predictions import ERROR, read_corrected
from jdococr.pages.splits import folder_split
from jdococr.runtime.files import Row, read_rows, readable_name
from jdococr.runtime.text import read_texts

log = logging.getLogger(__name__)


def splits_in(listing: Path) -> set[str | None]:
    """Return the splits of a listing that names images in folders such as `train/` and `test/`."""
    return {folder_split(_file_name(row)) for _, row in read_rows(listing)}


def read_listed(listing: Path, split: str | None, with_images: bool, with_metadata: bool) -> tuple[list[Page], int]:
    """Read the pages of a JSON Lines file. A row with no file name gets the image that is named after its id.

    Unless `split` is empty, only the pages in that split's folder are read. Predictions can be read as pages too, so
    that one engine can be scored against another. Failed ones are left out, and the second result counts them.
    """
    folder, rows = Folder(listing.parent), [(place, row, _file_name(row)) for place, row in read_corrected(listing)]
    stem_ids = _stem_ids([name for _, _, name in rows if name])
    rows = [(place, row, name) for place, row, name in rows if split == "" or folder_split(name) == split]
    pages, failed = [], []
    for place, row, name in rows:
        frame, page_id = _frame(row, place), id_of(row, place)
        if "pred" in row and row.get("finish") == ERROR:
            failed.append(page_id or place)
            continue
        if page_id is None and name:
            page_id = stem_ids[name] + (f"/{frame}" if frame else "")
        if name is None and isinstance(row.get("input"), str):
            page = Page(page_id or place.rpartition(":")[2], text_of(row, place), place, TextInput(row["input"], place))
        elif page_id:
            image = _image_of(row, name, page_id, folder) if with_images else None
            page = Page(page_id, clean_label(text_of(row, place, (*TEXT_KEYS, "pred"))), place, image, frame)
            page = replace(page, metadata=metadata_of(row)) if with_metadata else page
        else:
            raise UserError(f"{place}: this row has neither 'file_name' nor 'id'; add one")
        pages.append(page)
    if failed:
        log.warning("%s: %d pages are left out, because they failed there: %s", listing, len(failed), and_more(failed))
    return pages, len(failed)


def label_of(folder: Folder, image: PurePosixPath) -> Path | None:
    return folder.find(image.with_suffix(".gt.txt")) or folder.find(image.with_suffix(".txt"))


def read_paired(folder: Folder, images: Sequence[PurePosixPath]) -> list[Page]:
    """Read the pages of a folder where `name.png` lies beside `name.gt.txt` or `name.txt`."""
    labels = []
    for name in images:
        if (label := label_of(folder, name)) is None:
            fix = f"put {name.stem}.txt beside it, or add a metadata.jsonl"
            raise UserError(f"{folder.root / name}: this image has no text; {fix}")
        labels.append(label)
    stem_ids, pages = _stem_ids(images), []
    for name, text in zip(images, read_texts(labels), strict=True):
        pages.append(Page(stem_ids[name], clean_label(text.rstrip("\n")), str(folder.root / name), folder.root / name))
    used, parents = set(labels), {name.parent for name in images}
    texts = (name for name in folder.with_suffix({".txt"}) if name.parent in parents)
    if spare := [str(name) for name in texts if folder.root / name not in used]:
        log.warning("%s: not read, because no image goes with them: %s", folder.root, and_more(spare))
    return pages


def with_books(pages: list[Page]) -> list[Page]:
    """If the images lie in several folders, each folder is a book. A page that names its own document keeps it."""
    folders = {page.id: page.image.parent.absolute() for page in pages if isinstance(page.image, Path)}
    if len(distinct := set(folders.values())) < 2:
        return pages
    root = os.path.commonpath(distinct)
    books = {folder: readable_name(str(folder.relative_to(root))) for folder in distinct if str(folder) != root}
    return [
        replace(page, metadata={"document": books[folders[page.id]], **page.metadata})
        if folders.get(page.id) in books and not page.frame
        else page
        for page in pages
    ]


def _stem_ids(names: Sequence[PurePosixPath]) -> dict[PurePosixPath, str]:
    """An image's id is its stem, with its folder where two clash."""
    counts = Counter(id_key(name.stem) for name in set(names))
    ids = {name: name.stem if counts[id_key(name.stem)] == 1 else str(name.with_suffix("")) for name in names}
    return {name: readable_name(page_id) for name, page_id in ids.items()}


def _typed_name(row: Row) -> str:
    return next((row[key].strip() for key in FILE_KEYS if isinstance(row.get(key), str)), "")


def _file_name(row: Row) -> PurePosixPath | None:
    return PurePosixPath(name.replace("\\", "/")) if (name := _typed_name(row)) else None


def _image_of(row: Row, name: PurePosixPath | None, page_id: str, folder: Folder) -> Path | None:
    """A backslash usually is Windows' separator, but it may also be part of a name, such as 表 in Shift_JIS."""
    if name:
        return folder.find(name) or folder.find(PurePosixPath(_typed_name(row)))
    return folder.find_image(page_id)


def _frame(row: Row, place: str) -> int | None:
    frame = row.get("frame")
    if frame is not None and not (isinstance(frame, int) and frame >= 1):
        raise UserError(f"{place}: 'frame' is {frame!r}; give a whole number, counting from 1")
    return frame
