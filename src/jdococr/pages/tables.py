"""Page sets kept as tables with `image` and `text` columns: Parquet files and data sets on the hub.

Both become memory-mapped Arrow files in the `datasets` cache. That costs a second copy on disk, and makes any
page as cheap to reach as the next.
"""

import glob
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import IO, Literal, cast

import datasets
import pyarrow
from datasets.exceptions import DatasetGenerationError, DatasetsError

from jdococr.errors import UserError, first_line
from jdococr.pages.page import TEXT_KEYS, Page, clean_label, id_of, metadata_of, text_of
from jdococr.pages.splits import choose_split, split_of


@dataclass(frozen=True, slots=True)
class TableImage:
    table: datasets.Dataset
    column: str
    row: int
    place: str

    def open(self, mode: Literal["rb"]) -> IO[bytes]:
        """Open the bytes directly in the memory map, so that reading a header touches nothing else."""
        cell = self.table.data.fast_slice(self.row, 1).column(self.column)[0]
        if isinstance(cell, pyarrow.StructScalar) and cell.is_valid:
            if not cell["bytes"].is_valid and cell["path"].is_valid:
                return cast(IO[bytes], datasets.utils.file_utils.xopen(cell["path"].as_py(), mode))
            cell = cell["bytes"]
        if not cell.is_valid or cell.type not in (pyarrow.binary(), pyarrow.large_binary()):
            raise UserError(f"{self.place}: the 'image' cell holds no image; store the file's bytes in it")
        return cast(IO[bytes], pyarrow.BufferReader(cell.as_buffer()))

    def __str__(self) -> str:
        return self.place


def read_parquet(source: Path, files: Sequence[Path], with_metadata: bool) -> list[Page]:
    try:
        table = datasets.Dataset.from_parquet([glob.escape(str(file.absolute())) for file in files])
    except (DatasetGenerationError, pyarrow.ArrowException, ValueError) as error:
        cause = first_line(error.__cause__ or error)
        raise UserError(f"{source}: this cannot be read as Parquet ({cause}); copy or download it again") from None
    return _pages(str(source), table, with_metadata)


def read_hub(
    name: str, revision: str | None, asked: str | None, usual: str, strict: bool, with_metadata: bool
) -> tuple[list[Page], str | None]:
    # `datasets` downloads every split unless it is told of only one. A cache for each lets it be found offline.
    cache = Path(datasets.config.HF_DATASETS_CACHE, "jdococr", re.sub(r"\W", "_", f"{asked or usual}-{revision}"))
    try:
        builder = datasets.load_dataset_builder(name, revision=revision, cache_dir=str(cache))
        if files := builder.config.data_files:
            # The hub calls an only split "train", even in a set whose name says that it is for testing.
            strict = strict and (asked is not None or split_of(PurePosixPath(name)) != usual)
            split = choose_split(name, [str(split) for split in files], asked, usual, strict)
            builder.config.data_files = type(files)({split: files[split]})
        builder.download_and_prepare(verification_mode="no_checks")
        ((found, table),) = builder.as_dataset().items()
    except (DatasetsError, OSError, ValueError) as error:
        raise UserError(
            f"{name} is not a folder here and the hub did not supply it ({first_line(error)}); "
            "check the name and the network, or give the path of a local copy"
        ) from None
    return _pages(name, table, with_metadata), str(found)


def _pages(source: str, table: datasets.Dataset, with_metadata: bool) -> list[Page]:
    columns = {name.strip().lower(): name for name in table.column_names}
    if "image" not in columns or not columns.keys() & TEXT_KEYS:
        raise UserError(f"{source}: its columns are {', '.join(table.column_names)}; a page set needs image and text")
    plain = [
        key for key, name in columns.items() if isinstance(table.features[name], datasets.Value) and key != "image"
    ]
    keys = [key for key in columns if key in ("id", *TEXT_KEYS) or (with_metadata and key in plain)]
    cells = {key: table.data.column(columns[key]).to_pylist() for key in keys}
    pages = []
    for index in range(len(table)):
        row = {key: values[index] for key, values in cells.items()}
        place = f"{source} row {index + 1}"
        page_id = id_of(row, place) or str(index)
        image = TableImage(table, columns["image"], index, f"{place} (id '{page_id}')")
        page = Page(page_id, clean_label(text_of(row, place)), place, image)
        pages.append(replace(page, metadata=metadata_of(row)) if with_metadata else page)
    return pages
