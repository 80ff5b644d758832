"""Giving each document a unique name, which it keeps from run to run."""

import os
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from jdococr.pages.documents import Document
from jdococr.pages.folders import IMAGE_SUFFIXES
from jdococr.pages.page import loose_key
from jdococr.runtime.files import fit_name, readable_name


def name_documents(
    found: Sequence[Document], roots: dict[Path, Path], earlier: Sequence[Document], missing: Sequence[Document]
) -> list[Document]:
    """Name each document after its file's stem. Where two clash, add folders to the name, and at last the suffix.

    A new file with the contents of a `missing` one is that file, moved or renamed, and takes over its name.
    """
    names = {document.path: document.name for document in earlier}
    # Among files with equal contents, such as blank scans, those that kept their file name are matched first.
    for identity in (lambda d: (loose_key(Path(d.path).name), d.contents), lambda d: d.contents):
        vacant: dict[object, list[Document]] = {}
        for old in missing:
            if old.path in names and not old.error:
                vacant.setdefault(identity(old), []).append(old)
        for document in found:
            if document.path not in names and vacant.get(identity(document)):
                names[document.path] = names.pop(vacant[identity(document)].pop(0).path)
    taken = {loose_key(name) for name in names.values()}
    pending = {d.path: _candidates(Path(d.path), roots[Path(d.path)]) for d in found if d.path not in names}
    while pending:
        proposals = {path: _storable(next(candidates)) for path, candidates in pending.items()}
        counts = Counter(map(loose_key, proposals.values()))
        # `book/3.png` and the third page of `book.pdf` must not share an id, whichever came first.
        in_use, parents = taken | counts.keys(), set(map(_parent, taken))
        for path, name in proposals.items():
            key = loose_key(name)
            if counts[key] == 1 and key not in taken and key not in parents and _parent(key) not in in_use:
                names[path] = name
                taken.add(key)
                del pending[path]
    return [replace(document, name=names[document.path]) for document in found]


def counting_order(name: str) -> list[tuple[int, str]]:
    """Return a sort key that puts p2 before p10."""
    return [(int(part), "") if part.isdecimal() else (-1, part) for part in re.split(r"(\d+)", name)]


def _storable(name: str) -> str:
    """A name in Shift_JIS grows by half when it is decoded, and may become too long for a file's name."""
    return "/".join(fit_name(part, ".md").removesuffix(".md") for part in readable_name(name).split("/"))


def _parent(name: str) -> str | None:
    """Return the name of the document that `name` could be a page of."""
    match = re.fullmatch(r"(.*)/[1-9]\d*", name)
    return match[1] if match else None


def _candidates(path: Path, root: Path) -> Iterator[str]:
    depth = len(path.relative_to(root).parts)
    yield path.stem
    yield "/".join([*path.parts[-depth:-1], path.stem])
    last = path.name if _shares_its_stem(path) else path.stem
    for parts in range(depth, len(path.parts)):
        yield "/".join([*path.parts[-parts:-1], last])
    # This separates names that differ only in case, which a later copy to Windows or macOS would merge.
    yield f"{path.name}-{zlib.crc32(os.fsencode(path)):08x}"


def _shares_its_stem(path: Path) -> bool:
    suffixes = {form for suffix in (*IMAGE_SUFFIXES, ".pdf", ".json", ".xml") for form in (suffix, suffix.upper())}
    return any(os.path.lexists(path.with_suffix(suffix)) for suffix in suffixes - {path.suffix})
