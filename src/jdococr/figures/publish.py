"""What the user gets: `figures.jsonl`, the gallery, and Parquet."""

import json
from collections.abc import Sequence
from pathlib import Path

from jdococr.figures.classes import class_of
from jdococr.pages.figures import FIGURES
from jdococr.runtime.files import FORMAT, Row, atomic_file, write_rows, write_text

GALLERY, PARQUET = "index.html", "figures.parquet"
_COLUMNS = (
    *("id", "page", "bbox", "class", "confidence", "duplicate_group", "crop", "caption"),
    *("guess", "detection", "book", "source", "page_size", "phash"),
)
_SHOWN = ("crop", "page", "class", "confidence", "book", "duplicate_group")
_ROWS_PER_GROUP = 100


def publish(figures: Sequence[Row], min_confidence: float, folder: Path, parquet: bool) -> None:
    for figure in figures:
        figure["class"] = class_of(figure, min_confidence)
    write_rows(folder / FIGURES, ({"format": FORMAT, **{key: one[key] for key in _COLUMNS}} for one in figures))
    cards = [[*(one[key] for key in _SHOWN), one["caption"] and one["caption"]["text"]] for one in figures]
    template = Path(__file__).with_name("gallery.html").read_text("utf-8")
    write_text(folder / GALLERY, template.replace("$FIGURES", json.dumps(cards).replace("<", "\\u003c")))
    # One that was left as it was would no longer agree with the rest.
    if parquet or (folder / PARQUET).exists():
        _write_parquet(figures, folder)


def _write_parquet(figures: Sequence[Row], folder: Path) -> None:
    import pyarrow.parquet
    from datasets import Features, Image, List, Value  # takes a second to import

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
