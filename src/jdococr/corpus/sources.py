"""The user's files as the documents that they make, each with a name that it keeps from run to run."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jdococr.corpus.readers.any import SUFFIXES
from jdococr.errors import UserError
from jdococr.metrics.scores import SCORES
from jdococr.pages.documents import DOCUMENTS, Document, examine_all, find_files, name_documents
from jdococr.pages.page import document_of, id_of, text_of
from jdococr.pages.predictions import ERROR, PREDICTIONS
from jdococr.runtime.files import digest, read_log, read_rows
from jdococr.runtime.outputs import CONFIG


@dataclass(frozen=True)
class Source:
    document: Document
    files: tuple[Path, ...] = ()
    # From a `predictions.jsonl`, in place of files. None is a page that was not read.
    pages: tuple[str | None, ...] = ()


def find_inputs(typed: Sequence[str]) -> dict[Path, Path]:
    return find_files(typed, {*SUFFIXES, ".jsonl"}, "PDFs or OCR results")


def find_sources(
    roots: dict[Path, Path], typed: Sequence[str], by_folder: bool, earlier: Sequence[Document]
) -> list[Source]:
    named = {Path(os.path.abspath(Path(path).expanduser())) for path in typed}  # noqa: PTH100
    logs = [path for path in roots if path.suffix.lower() == ".jsonl" and (path.name == PREDICTIONS or path in named)]
    # A run's other files, such as the text of each document, say nothing that its predictions do not.
    runs = {path.parent for path in logs if (path.parent / CONFIG).exists() or (path.parent / SCORES).exists()}
    files = [
        path for path in roots if path.suffix.lower() != ".jsonl" and (path in named or runs.isdisjoint(path.parents))
    ]
    sources = [Source(found, (Path(found.path),)) for found in examine_all(files, earlier, count_pages=False)]
    if by_folder:
        sources = _by_folder(sources)
    sources += [source for log in logs for source in _predicted(log)]
    if not sources:
        raise UserError(f"{typed[0]}: there are no PDFs or OCR results here; read scans with jdococr ocr first")
    places = {
        Path(one.document.path): roots.get(Path(one.document.path), Path(one.document.path).parent) for one in sources
    }
    documents = name_documents([source.document for source in sources], places, earlier)
    return [replace(source, document=document) for source, document in zip(sources, documents, strict=True)]


def _by_folder(sources: list[Source]) -> list[Source]:
    folders = defaultdict(list)
    for source in sorted(sources, key=lambda source: _in_counting_order(source.document.path)):
        folders[source.files[0].parent].append(source.document)
    wholes = []
    for folder, parts in folders.items():
        error = next((part.error for part in parts if part.error), None)
        # A document is named by its stem, and a folder's name may have a dot in it.
        whole = _made(Path(f"{folder}.folder"), [(part.size, part.checksum) for part in parts], error)
        wholes.append(Source(whole, tuple(Path(part.path) for part in parts)))
    return wholes


def _predicted(log: Path) -> list[Source]:
    pages: dict[str, dict[int, str | None]] = defaultdict(dict)
    try:
        for place, row in read_rows(log):
            page_id = id_of(row, place) or place.rpartition(":")[2]
            name = document_of(page_id, row)
            number = page_id.removeprefix(f"{name}/")
            text = None if row.get("finish") == ERROR else text_of(row, place, ("pred",))
            pages[name][int(number) if number != page_id and number.isdecimal() else len(pages[name]) + 1] = text
    except UserError as error:
        return [Source(_made(log, None, str(error)))]
    # An unfinished job has pages with no row yet.
    counts = {row["name"]: row["pages"] for row in read_log(log.with_name(DOCUMENTS))}
    sources = []
    for name, own in pages.items():
        texts = tuple(own.get(number) for number in sorted({*own, *range(1, counts.get(name, 0) + 1)}))
        safe = "/".join(part for part in name.split("/") if part.strip(".")) or "document"
        sources.append(Source(_made(log / f"{safe}.txt", texts), pages=texts))
    return sources


def _made(path: Path, contents: object, error: str | None = None) -> Document:
    """A document that is no one file."""
    return Document("", str(path), checksum=int(digest(contents)[:12], 16), error=error)


def _in_counting_order(name: str) -> list[tuple[int, str]]:
    return [(int(part), "") if part.isdecimal() else (-1, part) for part in re.split(r"(\d+)", name)]
