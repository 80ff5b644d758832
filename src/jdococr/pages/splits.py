"""Recognising splits by their paths, choosing one, and holding out a validation split."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import PurePath

from jdococr.errors import UserError
from jdococr.pages.page import Page
from jdococr.runtime.files import digest

_WORDS = {"train": "train", "test": "test"} | dict.fromkeys(("validation", "valid", "val", "dev"), "validation")
_KEYS = {"train": "data.split", "test": "benchmark.split", "validation": "validation.split"}
log = logging.getLogger(__name__)


def split_of(name: PurePath) -> str | None:
    """Return the split that a relative path names, as in `data/train-00000.parquet` or `test/metadata.jsonl`."""
    words = re.split(r"[\W\d_]+", name.as_posix().lower())
    return next((_WORDS[word] for word in reversed(words) if word in _WORDS), None)


def folder_split(name: PurePath | None) -> str | None:
    """Return the split whose folder a file is in. Only the top folder counts, as a page's name may hold any word."""
    return _WORDS.get(name.parts[0].lower()) if name and len(name.parts) > 1 else None


def choose_split(
    source: object, found: Collection[str | None], asked: str | None, usual: str, strict: bool
) -> str | None:
    """Return the split that was asked for, or else the usual one for the job. None is the pages outside any split.

    Any other split is refused, so that no job trains on test pages unasked. Without `strict`, an only split is taken.
    """
    wanted = asked or usual
    if split := next((name for name in (wanted, _WORDS.get(wanted)) if name and name in found), None):
        if None in found:
            log.warning("%s: only its %s split is used, and the pages outside any split are not", source, split)
        return split
    if None in found and asked in (None, "train"):
        return None
    if len(found) == 1 and not strict:
        return next(iter(found))
    if not (splits := sorted(split for split in found if split)):
        raise UserError(f"{source} has no splits, so it has no '{wanted}' split; leave split= out to use all its pages")
    raise UserError(
        f"{source} has no '{wanted}' split, only {', '.join(splits)}; choose one, as in {_KEYS[usual]}={splits[0]}"
    )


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
