"""Opening a page set, in whichever form the user has it."""

import re
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from jdococr.errors import UserError
from jdococr.pages.folders import Folder, read_listed, read_paired
from jdococr.pages.page import Page, require_unique
from jdococr.pages.splits import choose_split, split_of
from jdococr.runtime.checked import Checked, Count

VJRODA = "vjroda"
VJRODA_PAGES = 100
_VJRODA_TEXTS = "rw_data_texts.jsonl"
_LISTING = re.compile(r"(metadata|image_metadata\w*|rw_data_texts)\.jsonl", re.IGNORECASE)
_HUB_ID = re.compile(r"[\w-][\w.-]*/[\w-][\w.-]*", re.ASCII)


@dataclass
class PageSetSettings(Checked, section=None):
    """The settings of `data=` and `benchmark=`."""

    name: str = "folder"
    # A folder, a JSON Lines or Parquet file, or the id of a data set on the hub.
    path: str | None = None
    split: str | None = None
    revision: str | None = None
    # Use only this many pages, from the start of the set.
    max_pages: Count | None = None

    def check(self, key: str) -> None:
        self.check_limits(key)
        if not self.path and self.name == VJRODA:
            raise UserError(f"VJRODa is not on the hub; set {key}.path= to your copy, the folder with {_VJRODA_TEXTS}")
        if not self.path:
            raise UserError(f"no pages were named; set {key}.path= to a page set, or choose one as in {key}=synthjdoc")

    @property
    def on_hub(self) -> bool:
        return is_hub_id(str(self.path))


@dataclass(frozen=True)
class PageSet:
    name: str
    pages: list[Page]
    # How many pages the whole set has. `pages` is shorter under `max_pages`, or in a partial copy of a benchmark.
    total_pages: int
    # These settings open the set again, from any working folder.
    source: PageSetSettings
    # This is None for a set that has no splits.
    split: str | None = None

    @property
    def is_benchmark(self) -> bool:
        return self.name == VJRODA or self.split == "test"


def is_hub_id(path: str) -> bool:
    """`runs/typo` has the shape of a hub id, but where `runs/` exists it is a mistyped folder."""
    local = Path(path)
    return bool(_HUB_ID.fullmatch(path)) and local.suffix not in (".jsonl", ".parquet") and not local.parent.exists()


def open_page_set(
    settings: PageSetSettings, usual_split: str, *, with_images: bool = True, with_metadata: bool = False
) -> PageSet:
    path = Path(str(settings.path)).expanduser()
    # Reports slice a benchmark by its other columns. In a training set they would only take memory.
    name, with_metadata = settings.name, with_metadata or usual_split != "train"
    if settings.on_hub:
        from jdococr.pages.tables import read_hub

        pages, split = read_hub(str(settings.path), settings.revision, settings.split, usual_split, with_metadata)
    else:
        files = _index_files(path, settings.split, usual_split)
        if files and files[0].name.lower() == _VJRODA_TEXTS:
            name = VJRODA
        elif name == VJRODA:
            raise UserError(f"{path} has no {_VJRODA_TEXTS}; give the folder of your copy of VJRODa")
        pages, split = _read_local(path, files, settings.split, usual_split, with_images, with_metadata)
        # `my_pages/test` is a split too.
        split = split or (split_of(PurePosixPath(path.name)) if path.name.isalpha() else None)
    if not pages:
        raise UserError(
            f"{path}: no pages found; a page set is images with a metadata.jsonl, images beside .txt files, or Parquet"
        )
    require_unique((page.id, page.place) for page in pages)
    total_pages = max(len(pages), VJRODA_PAGES if name == VJRODA else 0)
    own_name = path.absolute().name if path.is_dir() else path.stem
    source = settings if settings.on_hub else replace(settings, path=str(path.absolute()))
    return PageSet(own_name if name == "folder" else name, pages[: settings.max_pages], total_pages, source, split)


def _index_files(path: Path, asked: str | None, usual: str) -> list[Path]:
    """Return the JSON Lines or Parquet files that list the split's pages. A set of paired files has none."""
    if not path.exists():
        raise UserError(f"{path}: there is no such folder or file; check the path")
    if path.is_file():
        return [path]
    names = [PurePosixPath(file.name) for file in sorted(path.iterdir()) if _LISTING.fullmatch(file.name)]
    if not names:
        below = Folder(path).names
        names = [name for name in below if _LISTING.fullmatch(name.name)]
        names = names or [name for name in below if name.suffix.lower() == ".parquet"]
    if not names:
        return []
    split = choose_split(path, {split_of(name) for name in names}, asked, usual)
    return [path / name for name in names if split_of(name) == split]


def _read_local(
    path: Path, files: list[Path], asked: str | None, usual: str, with_images: bool, with_metadata: bool
) -> tuple[list[Page], str | None]:
    if not files:
        folders = {split_of(PurePosixPath(child.name)): child for child in path.iterdir() if child.is_dir()}
        # Only `train/`, `test/` and the like divide such a set: a page's own name may hold any word.
        splits = {split: child for split, child in folders.items() if split and child.name.isalpha()}
        split = choose_split(path, splits, asked, usual) if splits else None
        return read_paired(Folder(splits[split] if split else path)), split
    split = split_of(files[0].relative_to(path if path.is_dir() else path.parent))
    if files[0].suffix.lower() == ".parquet":
        from jdococr.pages.tables import read_parquet  # `datasets` takes a second to import.

        return read_parquet(path, files, with_metadata), split
    listed = (read_listed(file, with_images=with_images, with_metadata=with_metadata) for file in files)
    return [page for pages in listed for page in pages], split
