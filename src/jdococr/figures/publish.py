"""What the user gets: `figures.jsonl`, the gallery, and Parquet."""

from collections.abc import Sequence
from pathlib import Path

from jdococr.figures.classes import class_of
from jdococr.runtime.files import FORMAT, Row, atomic_file
from jdococr.runtime.html import write_page
from jdococr.runtime.listing import Listing

PARQUET = "figures.parquet"
_COLUMNS = (
    *("id", "page", "bbox", "class", "confidence", "duplicate_group", "crop", "caption"),
    *("guess", "detection", "book", "source", "page_size", "phash"),
)
_SHOWN = ("crop", "page", "class", "confidence", "book", "duplicate_group")
_ROWS_PER_GROUP = 100


def publish(figures: Sequence[Row], min_confidence: float, listing: Listing, parquet: bool) -> list[Row]:
    """Write `figures.jsonl` and what is made from it. Return its rows, which have the user's edits."""
    for figure in figures:
        figure["class"] = class_of(figure, min_confidence)
    listing.publish({"format": FORMAT, **{key: figure[key] for key in _COLUMNS}} for figure in figures)
    folder, listed = listing.files.folder, list(listing.rows())
    for row in listed:
        if isinstance(row.get("caption"), str):  # A user may type a caption as plain text.
            row["caption"] = {"text": row["caption"]}
    cards = [[*map(row.get, _SHOWN), (row.get("caption") or {}).get("text")] for row in listed]
    write_page(folder, "figures/gallery.html", figures=cards)
    # An existing Parquet file is always rewritten, or it would no longer agree with the listing.
    if parquet or (folder / PARQUET).exists():
        _write_parquet(listed, folder)
    return listed


def _write_parquet(figures: Sequence[Row], folder: Path) -> None:
    import pyarrow.parquet
    from datasets import Features, Image, List, Value  # It takes a second to import.

    text, number, flag = Value("string"), Value("float64"), Value("bool")
    caption = {"text": text, "model": text, "experimental": flag, "cut": flag, "log_probabilities": List(number)}
    kinds = {"bbox": List(Value("int32")), "page_size": List(Value("int32")), "confidence": number, "detection": number}
    # The path of a scan on this machine has no place in a file that is made to be shared.
    columns = {key: (kinds | {"caption": caption}).get(key, text) for key in _COLUMNS if key != "source"}
    schema = Features(columns | {"image": Image()}).arrow_schema
    with atomic_file(folder / PARQUET) as file, pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for start in range(0, len(figures), _ROWS_PER_GROUP):
            rows = [
                figure | {"image": {"bytes": (folder / figure["crop"]).read_bytes(), "path": figure["crop"]}}
                for figure in figures[start : start + _ROWS_PER_GROUP]
            ]
            writer.write_table(pyarrow.Table.from_pylist(rows, schema))
