"""The page set as Parquet files in Synth-JDoc's schema, with a card, as the hub wants them."""

import shutil
from itertools import islice

import datasets
import pyarrow
import pyarrow.parquet
import yaml

from jdococr.models.settings import PROMPT
from jdococr.runtime.files import Row, atomic_folder, write_text
from jdococr.synth.output.store import Listing

# The hub's viewer reads a row group at a time, and the hub advises files of about 500 MB.
_PAGES_PER_GROUP, _PAGES_PER_FILE = 25, 300
_FEATURES = datasets.Features(
    {"id": datasets.Value("string"), "image": datasets.Image()}
    | {name: datasets.Value("string") for name in ("question", "text", "document")}
    | {"is_vertical": datasets.Value("bool")}
    | {name: datasets.Value("int32") for name in ("num_columns", "noise_type")}
)
_CARD = "Synthetic Japanese pages, made by jdococr. Add the source and licence of the texts before publishing."


def write_parquet(listing: Listing, name: str) -> None:
    shutil.rmtree(listing.store.folder / name, ignore_errors=True)
    with atomic_folder(listing.store.folder / name) as folder:
        for split, pages in listing.splits.items():
            rows = (_row(listing, entry) for entry in listing.entries(split))
            files = -(-len(pages) // _PAGES_PER_FILE)
            for number in range(files):
                # A file named "train" would hide the images of a set without splits from `datasets`.
                path = folder / f"{split or 'pages'}-{number:05}-of-{files:05}.parquet"
                own = islice(rows, _PAGES_PER_FILE)
                with pyarrow.parquet.ParquetWriter(path, _FEATURES.arrow_schema, use_dictionary=False) as writer:
                    while group := list(islice(own, _PAGES_PER_GROUP)):
                        writer.write_table(pyarrow.Table.from_pylist(group, _FEATURES.arrow_schema))
        data_files = [{"split": split or "train", "path": f"{split or 'pages'}-*.parquet"} for split in listing.splits]
        card = {"language": ["ja"], "task_categories": ["image-to-text"]}
        header = yaml.safe_dump(card | {"configs": [{"config_name": "default", "data_files": data_files}]})
        write_text(folder / "README.md", f"---\n{header}---\n\n{_CARD}\n")


def _row(listing: Listing, entry: Row) -> Row:
    image = listing.store.image_of(entry)
    return entry["row"] | {"image": {"bytes": image.read_bytes(), "path": image.name}, "question": PROMPT}
