"""Opening a page set, in whichever form the user has it."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from jdococr.errors import UserError
from jdococr.pages.folders import Folder
from jdococr.pages.listed import label_of, read_listed, read_paired, splits_in, with_books
from jdococr.pages.ndl.files import NDL, AnnotationFile, find_annotations, how_to_get, split_of_book
from jdococr.pages.page import Page, require_unique
from jdococr.pages.splits import choose_split, folder_split, split_of
from jdococr.pages.writer import METADATA
from jdococr.runtime.checked import Checked, Count
from jdococr.runtime.outputs import generated_names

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
        if not self.path and self.name == NDL:
            raise UserError(f"NDL's pdmocrdataset is not on the hub; {how_to_get(key)}")
        if not self.path:
            raise UserError(f"no pages were named; set {key}.path= to a page set, or choose one as in {key}=synthjdoc")

    @property
    def on_hub(self) -> bool:
        return self.name != NDL and is_hub_id(str(self.path))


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

    def describe(self) -> str:
        split = f"the {self.split} split" if self.split else "no split"
        return f"{len(self.pages):,} pages of {self.name} ({split})"


def is_hub_id(path: str) -> bool:
    """`runs/typo` has the shape of a hub id, but where `runs/` exists it is a mistyped folder."""
    local = Path(path)
    return bool(_HUB_ID.fullmatch(path)) and local.suffix not in (".jsonl", ".parquet") and not local.parent.exists()


def open_page_set(
    settings: PageSetSettings,
    usual_split: str,
    *,
    with_images: bool = True,
    with_metadata: bool = False,
    strict: bool = True,
) -> PageSet:
    """Open the split that `settings` names, or else `usual_split`. Without `strict`, an only split is always taken."""
    path, failed = Path(str(settings.path)).expanduser(), 0
    # Reports slice a benchmark by its other columns. In a training set they would only take memory.
    name, with_metadata = settings.name, with_metadata or usual_split != "train"
    if settings.on_hub:
        from jdococr.pages.tables import read_hub

        pages, split = read_hub(
            str(settings.path), settings.revision, settings.split, usual_split, strict, with_metadata
        )
    else:
        parts = _require_ndl(path, usual_split) if name == NDL else _find_splits(path)
        if path.is_file() or (parts.keys() == {None} and path.name.isalpha()):
            # A path such as `my_pages/test` or `test.jsonl` chooses its split itself.
            parts, strict = {split_of(PurePosixPath(path.name)): parts[None]}, strict and bool(settings.split)
        files = parts[split := choose_split(path, parts, settings.split, usual_split, strict)]
        if any(file.name.lower() == _VJRODA_TEXTS for file in files.listings):
            name = VJRODA
        elif name == VJRODA:
            raise UserError(f"{path} has no {_VJRODA_TEXTS}; give the folder of your copy of VJRODa")
        name = NDL if files.ndl else name
        pages, failed = files.read(path, with_images, with_metadata)
    if not pages:
        raise UserError(
            f"{path}: no pages found; a page set is images with a metadata.jsonl, images beside .txt files, or Parquet"
        )
    require_unique((page.id, page.place) for page in pages)
    pages = with_books(pages) if with_metadata else pages
    total_pages = max(len(pages) + failed, VJRODA_PAGES if name == VJRODA else 0)
    own_name = path.absolute().name if path.is_dir() else path.stem
    source = settings if settings.on_hub else replace(settings, path=str(path.absolute()))
    return PageSet(own_name if name == "folder" else name, pages[: settings.max_pages], total_pages, source, split)


@dataclass
class _SplitFiles:
    """One split is JSON Lines or Parquet listings, images that lie beside their texts, or NDL's annotation files."""

    listings: list[Path] = field(default_factory=list)
    # If the listings name the pages of several splits, this is the one to read. An empty string reads all.
    rows_of: str | None = ""
    paired: tuple[Folder, list[PurePosixPath]] | None = None
    ndl: list[AnnotationFile] = field(default_factory=list)

    def read(self, source: Path, with_images: bool, with_metadata: bool) -> tuple[list[Page], int]:
        if self.ndl:
            from jdococr.pages.ndl.read import read_ndl  # Only this form needs the layout code.

            return read_ndl(self.ndl, with_images), 0
        if self.paired:
            return read_paired(*self.paired), 0
        if self.listings[0].suffix.lower() == ".parquet":
            from jdococr.pages.tables import read_parquet  # `datasets` takes a second to import.

            return read_parquet(source, self.listings, with_metadata), 0
        results = [read_listed(file, self.rows_of, with_images, with_metadata) for file in self.listings]
        return [page for pages, _ in results for page in pages], sum(failed for _, failed in results)


def _find_splits(path: Path) -> dict[str | None, _SplitFiles]:
    if not path.exists():
        raise UserError(f"{path}: there is no such folder or file; check the path")
    if path.is_file():
        return {None: _SplitFiles([path])}
    children = sorted(path.iterdir())
    top = [child for child in children if _LISTING.fullmatch(child.name)]
    # A large set is not searched unless it has to be.
    if top and not any(folder_split(PurePosixPath(child.name, "any")) for child in children):
        return _by_split(path, top)
    folder = Folder(path)
    listings = [name for name in folder.names if _LISTING.fullmatch(name.name)]
    # If `synth` or `label` wrote this very folder, their pages are the set, whatever else the user keeps there.
    is_ours = METADATA in generated_names(path)
    if top or is_ours:
        listings = [name for name in listings if len(name.parts) == 1 or folder_split(name)]
    listings = listings or folder.with_suffix({".parquet"})
    listed = {name.parent for name in listings}
    loose = [name for name in folder.images if listed.isdisjoint(name.parents)]
    labelled = [name for name in loose if label_of(folder, name)]
    if not listings and not labelled and (ndl := _ndl_splits(folder)):
        return ndl
    kept = set(listings if is_ours else folder.without_generated(listings + labelled))
    parts = _by_split(path, [path / name for name in listings if name in kept])
    if top and None in parts and (splits := splits_in(top[0])) != {None}:
        parts = {split: _SplitFiles(top, split) for split in splits} | {k: v for k, v in parts.items() if k}
    for split in {folder_split(name) for name in kept.intersection(loose)} or (() if parts else [None]):
        if split in parts:
            raise UserError(
                f"{path} has images beside .txt files, and also {parts[split].listings[0]}; name one folder"
            )
        names = [
            name for name in loose if folder_split(name) == split and (name in kept or not folder.is_generated(name))
        ]
        root = PurePosixPath(names[0].parts[0] if split else "")
        parts[split] = _SplitFiles(paired=(Folder(path / root), [name.relative_to(root) for name in names]))
    return parts


def _require_ndl(path: Path, usual_split: str) -> dict[str | None, _SplitFiles]:
    if path.is_dir() and (parts := _ndl_splits(Folder(path))):
        return parts
    key = "benchmark" if usual_split == "test" else "data"
    raise UserError(f"{path} is not an unpacked copy of NDL's pdmocrdataset; {how_to_get(key)}")


def _ndl_splits(folder: Folder) -> dict[str | None, _SplitFiles]:
    parts: dict[str | None, _SplitFiles] = {}
    for file in find_annotations(folder):
        parts.setdefault(split_of_book(file.book), _SplitFiles()).ndl.append(file)
    return parts


def _by_split(root: Path, listings: list[Path]) -> dict[str | None, _SplitFiles]:
    parts: dict[str | None, _SplitFiles] = {}
    for listing in listings:
        parts.setdefault(split_of(listing.relative_to(root)), _SplitFiles()).listings.append(listing)
    return parts
