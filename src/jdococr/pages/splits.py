"""Telling which files make which split, and which split is meant."""

import re
from collections.abc import Collection
from pathlib import PurePath

from jdococr.errors import UserError

_WORDS = {"train": "train", "test": "test"} | dict.fromkeys(("validation", "valid", "val", "dev"), "validation")


def split_of(name: PurePath) -> str | None:
    """The split that a relative path names, as in `data/train-00000.parquet` or `test/metadata.jsonl`."""
    words = re.split(r"[\W\d_]+", name.as_posix().lower())
    return next((_WORDS[word] for word in reversed(words) if word in _WORDS), None)


def choose_split(source: object, found: Collection[str | None], asked: str | None, usual: str) -> str | None:
    """The split to read: the one asked for, else the only one, else the usual one for the job."""
    if set(found) == {None} or (asked is None and len(found) == 1):
        return next(iter(found))
    wanted = asked or usual
    for name in (wanted, _WORDS.get(wanted)):
        if name and name in found:
            return name
    splits = ", ".join(sorted(split for split in found if split))
    raise UserError(f"{source} has no '{wanted}' split; set its split key to one of: {splits}")
