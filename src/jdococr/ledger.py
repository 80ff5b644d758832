"""A folder of work done page by page on the user's documents: a log with a row for each, and the files it made."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

from jdococr.errors import UserError
from jdococr.pages.documents import Document, examine_all, known_documents, name_documents, remember_documents
from jdococr.pages.page import Page
from jdococr.runtime.bulk import Failures, each
from jdococr.runtime.files import FORMAT, Row, append_rows, atomic_file, repair_log, scan_log
from jdococr.runtime.progress import progress

R = TypeVar("R")
LEDGER = ".pages.jsonl"


class Ledger:
    """A page's last row counts, while its document is unchanged. Documents that this run does not name stay."""

    def __init__(self, folder: Path, files: dict[Path, Path]) -> None:
        self._folder, earlier = folder, known_documents(folder)
        self._named = name_documents(examine_all(list(files), earlier), files, earlier)
        # A file that cannot be opened today may only be out of reach, so what was made of it is kept.
        known = {d.name: d for d in earlier} | {d.name: d for d in self._named if not d.error}
        self.documents = list(known.values())
        remember_documents(folder, self.documents)
        self._owners = {page: document for document in self.documents for page in document.page_ids}
        repair_log(folder / LEDGER)
        latest, made = {}, set[str]()
        for _, _, entry in scan_log(folder / LEDGER):
            latest[entry["page"]] = entry
            made.update(entry["files"])
        current = [
            e
            for page, e in latest.items()
            if page in self._owners and e["contents"] == list(self._owners[page].contents)
        ]
        for name in made - {name for entry in current for name in entry["files"]}:
            (folder / name).unlink(missing_ok=True)
        self._rows = {e["page"]: e["row"] for e in current if all((folder / name).exists() for name in e["files"])}

    @property
    def done(self) -> int:
        """Of the pages that this run names."""
        return sum(page in self._rows for d in self._named if not d.error for page in d.page_ids)

    def work(
        self, task: str, work: Callable[[Page], R], at_once: int, dpi: int, failures: Failures
    ) -> Iterator[tuple[Page, R]]:
        """Each page that has no row yet, with what `work` makes of it. Those that fail go to `faults`."""
        waiting = []
        for document in self._named:
            if document.error:
                failures.add(document.name, document.error)
            else:
                pages = enumerate(document.page_ids, 1)
                waiting += [document.page(page, number, dpi) for number, page in pages if page not in self._rows]
        with progress(task, self.done + len(waiting), self.done, show=bool(waiting)) as bar:
            for page, outcome in each(work, waiting, at_once):
                if isinstance(outcome, UserError):
                    failures.add(page.id, outcome)
                else:
                    yield page, outcome
                bar.update()

    def add(self, page_id: str, row: Row, files: Mapping[str, bytes]) -> None:
        for name, data in files.items():
            with atomic_file(self._folder / name, sync=False) as file:
                file.write(data)
        entry = {"format": FORMAT, "page": page_id, "contents": self._owners[page_id].contents, "files": list(files)}
        append_rows(self._folder / LEDGER, [entry | {"row": row}])
        self._rows[page_id] = row

    def rows(self) -> Iterator[tuple[Document, str, Row]]:
        return ((owner, page, self._rows[page]) for page, owner in self._owners.items() if page in self._rows)
