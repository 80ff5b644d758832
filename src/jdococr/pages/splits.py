"""Telling which files make which split and which split is meant, and making one."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import PurePath

from jdococr.errors import UserError
from jdococr.pages.page import Page
from jdococr.runtime.files import digest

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


def hold_out(pages: Sequence[Page], share: float, name: str) -> tuple[list[Page], list[Page]]:
    """The pages kept, and whole documents that come near to `share`. No seed enters, so all runs hold out alike."""
    sizes = Counter(page.document for page in pages)
    held, room = set(), share * len(pages)
    documents = sorted(sizes, key=digest)
    for document in documents:
        if sizes[document] < 2 * room:
            held.add(document)
            room -= sizes[document]
    held = held or {min(documents, key=sizes.__getitem__)}
    if len(held) == len(sizes):
        raise UserError(f"holding out {share:.0%} of {name} in whole documents leaves none; it has {len(sizes)}")
    return [page for page in pages if page.document not in held], [page for page in pages if page.document in held]
