"""The real page sets that the reader is scored on."""

from pathlib import Path

from jdococr.runtime.files import read_log, write_rows


def real_sets(data: Path, folder: Path) -> dict[str, Path]:
    """The order of the other four pages of `ndl` is debatable, so only its two pages of prose are scored."""
    ndl = (data / "labelled_scans/ndl").absolute()
    prose = (row for row in read_log(ndl / "metadata.jsonl") if row["layout"].startswith("one tier"))
    rows = (row | {"id": Path(row["file_name"]).stem, "file_name": str(ndl / row["file_name"])} for row in prose)
    write_rows(folder / "ndl_prose/metadata.jsonl", rows)
    return {"pages": data / "pages", "kokumin": data / "labelled_scans/kokumin", "ndl_prose": folder / "ndl_prose"}
