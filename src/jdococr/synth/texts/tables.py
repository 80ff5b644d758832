"""Texts from a Parquet file or a data set on the hub. Only the rows that are needed are read."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from itertools import islice
from pathlib import Path

import datasets
import pyarrow
import pyarrow.parquet
from datasets.exceptions import DatasetsError

from jdococr.errors import UserError, first_line
from jdococr.runtime.files import Row, cache_folder, digest, scan_log, write_rows
from jdococr.synth.settings import TableSettings


def table_rows(source: Path | str, settings: TableSettings, limit: int | None) -> Iterator[Row]:
    return _parquet(source, settings) if isinstance(source, Path) else _hub(source, settings, limit)


def _parquet(path: Path, settings: TableSettings) -> Iterator[Row]:
    try:
        file = pyarrow.parquet.ParquetFile(path)
        keys = _column_keys(path, file.schema_arrow.names, settings)
        for batch in file.iter_batches(256, columns=list(keys)):
            yield from ({keys[name]: cell for name, cell in row.items()} for row in batch.to_pylist())
    except (pyarrow.ArrowException, OSError) as error:
        raise UserError(f"{path}: this cannot be read as Parquet ({first_line(error)}); copy it again") from None


def _hub(name: str, settings: TableSettings, limit: int | None) -> Iterator[Row]:
    """Cache the rows, so that a job can resume offline, and with the same texts even if the data set has changed."""
    cache_file = cache_folder("texts") / f"{digest([name, asdict(settings), limit])}.jsonl"
    if not cache_file.exists():
        try:
            rows = datasets.load_dataset(
                name, settings.subset, split=settings.split, revision=settings.revision, streaming=True
            ).decode(False)
            keys = _column_keys(name, rows.column_names or next(iter(rows), {}), settings)
            write_rows(cache_file, ({key: row[column] for column, key in keys.items()} for row in islice(rows, limit)))
        except (DatasetsError, OSError, ValueError) as error:
            raise UserError(
                f"{name} is not a file here and the hub did not supply it ({first_line(error)}); "
                "check the name, table.subset, table.split and the network"
            ) from None
    return (row for _, row in scan_log(cache_file))


def _column_keys(source: Path | str, columns: Iterable[str], settings: TableSettings) -> dict[str, str]:
    """Map each column that is read to its key in our rows."""
    wanted = {key: key for key in ("id", "document", "title", "paragraphs")} | {settings.column.lower(): "text"}
    keys = {column: wanted[column.lower()] for column in columns if column.lower() in wanted}
    if not {"text", "paragraphs"} & set(keys.values()):
        raise UserError(f"{source}: its columns are {', '.join(columns)}; set table.column= to the one with the text")
    return keys
