"""The page set as Parquet files in Synth-JDoc's schema, with a data set card, ready for the hub."""

import tempfile
from itertools import islice
from pathlib import Path

import datasets
import pyarrow
import pyarrow.parquet
import yaml

from jdococr.errors import UserError, first_line
from jdococr.models.settings import PROMPT
from jdococr.pages.writer import PageSetWriter
from jdococr.runtime.files import Row
from jdococr.synth.output.store import SynthStore

# The hub's viewer reads a row group at a time, and the hub advises files of about 500 MB.
_PAGES_PER_GROUP, _PAGES_PER_FILE = 25, 300
_SHARDS = f"*-{'[0-9]' * 5}-of-{'[0-9]' * 5}.parquet"
_FEATURES = datasets.Features(
    {"id": datasets.Value("string"), "image": datasets.Image()}
    | {name: datasets.Value("string") for name in ("question", "text", "document")}
    | {"is_vertical": datasets.Value("bool")}
    | {name: datasets.Value("int32") for name in ("num_columns", "noise_type")}
)
_CARD = "Synthetic Japanese pages, made by jdococr. Add the source and licence of the texts before publishing."


def write_parquet(store: SynthStore, name: str) -> None:
    """Replace the shards in the folder `name`. The user's other files there stay, and so does an edited card."""
    folder, splits = store.files.folder / name, [split for split, count in store.counts.items() if count]
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:
        for split in splits:
            # In a set without splits, a file named "train" would hide the images from `datasets`.
            _write_shards(store.writers[split], store.counts[split], Path(scratch, split or "pages"))
        for shard in folder.glob(_SHARDS):
            shard.unlink()
        for shard in Path(scratch).iterdir():
            shard.rename(folder / shard.name)
    data_files = [{"split": split or "train", "path": f"{split or 'pages'}-*.parquet"} for split in splits]
    card = {"language": ["ja"], "task_categories": ["image-to-text"]}
    header = yaml.safe_dump(card | {"configs": [{"config_name": "default", "data_files": data_files}]})
    store.files.write(f"{name}/README.md", [f"---\n{header}---\n\n{_CARD}\n".encode()])


def _write_shards(split: PageSetWriter, pages: int, stem: Path) -> None:
    rows, shards = (_with_image(row, split.path.parent) for row in split.rows()), -(-pages // _PAGES_PER_FILE)
    try:
        for number in range(shards):
            path, shard = f"{stem}-{number:05}-of-{shards:05}.parquet", islice(rows, _PAGES_PER_FILE)
            with pyarrow.parquet.ParquetWriter(path, _FEATURES.arrow_schema, use_dictionary=False) as writer:
                while group := list(islice(shard, _PAGES_PER_GROUP)):
                    writer.write_table(pyarrow.Table.from_pylist(group, _FEATURES.arrow_schema))
    except (pyarrow.ArrowException, KeyError) as error:
        raise UserError(
            f"{split.path}: a row does not fit Synth-JDoc's columns ({first_line(error)}); fix it"
        ) from None


def _with_image(row: Row, folder: Path) -> Row:
    image = folder / row["file_name"]
    return row | {"image": {"bytes": image.read_bytes(), "path": image.name}, "question": PROMPT}
