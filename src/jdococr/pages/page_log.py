"""Resuming `label` and `figures`, which make a row and some image files from each page of the user's documents."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

from jdococr.errors import and_more
from jdococr.pages.documents import Document, known_documents, remember_documents
from jdococr.pages.inputs import Inputs, examine_all
from jdococr.pages.page import Page
from jdococr.runtime.bulk import Failures
from jdococr.runtime.files import FORMAT, Row, scan_log
from jdococr.runtime.listing import Listing
from jdococr.runtime.progress import progress
from jdococr.runtime.resume import ResumeLog

R = TypeVar("R")
PAGE_LOG = ".pages.jsonl"


def history(folder: Path) -> Iterator[Row]:
    """Yield every entry that the log has, including those that later ones replace."""
    return (entry for _, entry in scan_log(folder / PAGE_LOG))


class PageLog:
    """A page is done again when its document changes, unless the user has edited its results.

    An edited page keeps its old image too, so that a corrected label never ends up beside another picture.
    """

    def __init__(self, listing: Listing, paths: dict[Path, Path], prune: bool) -> None:
        folder, self._listing = listing.files.folder, listing
        self._log, earlier = ResumeLog(folder / PAGE_LOG, "page"), known_documents(folder)
        self.inputs = Inputs(examine_all(paths, earlier), paths, earlier)
        if prune:
            self.inputs.prune(self._drop)
        self._owners = {page: document for document in self.inputs.known.values() for page in document.page_ids}
        kept, self._outdated = [], list[str]()
        for entry in self._log.rows():
            owner, files = self._owners.get(entry["page"]), entry["files"]
            is_current = owner and entry["contents"] == list(owner.contents)
            is_edited = not is_current and any(
                listing.is_edited(name) or (owner and name in listing.deleted) for name in files
            )
            if (is_current or is_edited) and all(map(listing.has_file, files)):
                kept.append(entry["page"])
                self._outdated += [entry["page"]] * is_edited
            elif not is_current:
                for name in files:
                    listing.remove_file(name)
        self._log.keep(kept)
        remember_documents(folder, self.inputs.known.values())

    @property
    def done(self) -> int:
        """Count the finished pages of this run's documents."""
        return sum(page in self._log for d in self.inputs.current if not d.error for page in d.page_ids)

    def run(
        self, task: str, work: Callable[[Page], R], at_once: int, dpi: int, failures: Failures
    ) -> Iterator[tuple[Page, R]]:
        """Yield each page that is not done yet, with the result of `work` on it."""
        waiting = []
        for document in self.inputs.current:
            if document.error:
                failures.add(document.name, document.error)
            else:
                waiting += [page for page in document.to_pages(dpi) if page.id not in self._log]
        bar = progress(task, self.done + len(waiting), self.done, show=bool(waiting))
        return failures.run(work, waiting, at_once, bar)

    def add(self, page_id: str, row: Row, files: Mapping[str, bytes]) -> None:
        for name, data in files.items():
            self._listing.write_file(name, data)
        contents = self._owners[page_id].contents
        self._log.add({"format": FORMAT, "page": page_id, "contents": contents, "files": list(files), "row": row})

    def rows(self) -> Iterator[tuple[Document, str, Row]]:
        """Yield the document, id and row of every finished page in the folder."""
        entries = self._log.rows(page for page in self._owners if page in self._log)
        return ((self._owners[entry["page"]], entry["page"], entry["row"]) for entry in entries)

    def notes(self) -> list[str]:
        outdated = f"These pages stay as you edited them, though their input changed: {and_more(self._outdated)}."
        return self.inputs.notes() + self._listing.notes() + [outdated] * bool(self._outdated)

    def _drop(self, document: Document) -> bool:
        """Delete a document's files, except on corrected pages. Return whether it had no such page."""
        pages = [entry["files"] for entry in self._log.rows(page for page in document.page_ids if page in self._log)]
        unedited = [files for files in pages if not any(map(self._listing.is_edited, files))]
        for name in (name for files in unedited for name in files):
            self._listing.remove_file(name)
        return len(unedited) == len(pages)
