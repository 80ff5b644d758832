"""Recognising splits by their paths, choosing one, and holding out a validation split."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import PurePath

from jdococr.errors import UserError
from jdococr.pages.page import Page
from jdococr.runtime.files import digest

_WORDS = {"train": "train", "test": "test"} | dict.fromkeys(("validation", "valid", "val", "dev"), "validation")


def split_of(name: PurePath) -> str | None:
    """Return the split that a relative path names, as in `data/train-00000.parquet` or `test/metadata.jsonl`."""
    words = re.split(r"[\W\d_]+", name.as_posix().lower())
    return next((_WORDS[word] for word in reversed(words) if word in _WORDS), None)


def choose_split(source: object, found: Collection[str | None], asked: str | None, usual: str) -> str | None:
    """Return the split that was asked for, or else the only one, or else the usual one for the job."""
    if set(found) == {None} or (asked is None and len(found) == 1):
        return next(iter(found))
    wanted = asked or usual
    for name in (wanted, _WORDS.get(wanted)):
        if name and name in found:
            return name
    splits = ", ".join(sorted(split for split in found if split))
    raise UserError(f"{source} has no '{wanted}' split; set its split key to one of: {splits}")


def hold_out(pages: Sequence[Page], share: float, name: str) -> tuple[list[Page], list[Page]]:
    """Split off whole documents that make up about `share` of the pages. No seed is used, so all runs agree."""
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
