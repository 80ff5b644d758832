"""An `ocr` folder: the documents it knows, a row for every page, a text for every document, and what to proofread."""

import heapq
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from jdococr.errors import UserError
from jdococr.pages.documents import DOCUMENTS, Document, remember_documents
from jdococr.pages.predictions import ERROR, PREDICTIONS, STOP, error_row
from jdococr.runtime.bulk import ERRORS
from jdococr.runtime.files import Row, append_rows, as_csv, scan_log, write_rows, write_text

PROOFREAD = "proofread.csv"
PRODUCTS = (PREDICTIONS, DOCUMENTS, PROOFREAD, ERRORS)
# As pdftotext and Tesseract divide pages.
PAGE_BREAK = "\f"


class Results:
    """Only where each row is in the log is held in memory. Documents that this run does not name stay as they are."""

    def __init__(self, folder: Path, earlier: Sequence[Document], documents: Sequence[Document]) -> None:
        self._folder, self._log = folder, folder / PREDICTIONS
        before = {document.name: document for document in earlier}
        self._documents = before | {document.name: document for document in documents}
        for document in documents:
            if document.name not in before and self._text_file(document).exists():
                raise UserError(f"{self._text_file(document)} is not from jdococr ocr; choose another out=")
        # A file that cannot be opened today may only be out of reach, so what was read of it is kept.
        lapsed = [new for new in documents if new.error and new.name in before and not before[new.name].error]
        self._documents |= {document.name: before[document.name] for document in lapsed}
        self.unreachable = {document.name: str(document.error) for document in lapsed}
        self._current = [document for document in documents if document.name not in self.unreachable]
        stale = [old for new in self._current if (old := before.get(new.name)) and old.contents != new.contents]
        dropped = {page_id for document in stale for page_id in document.page_ids}
        retried = {page_id for document in self._current for page_id in document.page_ids}
        rows = (row for _, _, row in scan_log(self._log) if row["id"] not in dropped)
        write_rows(self._log, (row for row in rows if not (row["finish"] == ERROR and row["id"] in retried)))
        for document in stale:
            self._text_file(document).unlink(missing_ok=True)
        remember_documents(folder, self._documents.values())
        self._starts = {row["id"]: start for start, _, row in scan_log(self._log)}
        self._under_way: dict[str, Document] = {}
        self._left: Counter[str] = Counter()
        self.pages = len(retried)
        for document in self._current:
            self._left[document.name] = sum(page_id not in self._starts for page_id in document.page_ids)
            if document.error:
                self._under_way[document.name] = document
                self.add(error_row(document.name, document.error))
            elif not self._left[document.name] and not self._text_file(document).exists():
                self._write_text(document)

    @property
    def left(self) -> int:
        return self._left.total()

    def waiting(self) -> Iterator[tuple[Document, str, int]]:
        for document in self._current:
            for number, page_id in enumerate(document.page_ids, 1):
                if page_id not in self._starts:
                    self._under_way[page_id] = document
                    yield document, page_id, number

    def add(self, row: Row) -> None:
        document = self._under_way.pop(row["id"])
        self._starts[row["id"]] = self._log.stat().st_size
        append_rows(self._log, [row | {"document": document.name}])
        self._left[document.name] -= 1
        if not self._left[document.name]:
            self._write_text(document)

    def rows(self) -> Iterator[Row]:
        """Of this run's documents, in order."""
        return self._rows(self._current)

    def close(self, proofread: int) -> None:
        """Put the log in order, and list the pages that most need a reader."""
        write_rows(self._log, self._rows(list(self._documents.values())))
        self._starts = {row["id"]: start for start, _, row in scan_log(self._log)}
        eventful = [entry for entry in self._entries() if _is_eventful(entry)]
        plain = (entry for entry in self._entries() if not _is_eventful(entry) and entry["confidence"] is not None)
        eventful.sort(key=lambda entry: (entry["finish"] == STOP, entry["confidence"] or 0))
        listed = eventful + heapq.nsmallest(proofread, plain, key=lambda entry: entry["confidence"])
        write_text(self._folder / PROOFREAD, as_csv(["id", "finish", "recovery", "confidence", "file"], listed))

    def _entries(self) -> Iterator[Row]:
        for _, _, row in scan_log(self._log):
            entry = {key: row[key] for key in ("id", "finish", "recovery", "confidence")}
            yield entry | {"file": self._documents[row["document"]].path}

    def _rows(self, documents: Sequence[Document]) -> Iterator[Row]:
        with self._log.open("rb") as log:
            for page_id in (page_id for document in documents for page_id in document.page_ids):
                if page_id in self._starts:
                    log.seek(self._starts[page_id])
                    yield json.loads(log.readline())

    def _write_text(self, document: Document) -> None:
        """A text with a page missing would pass for whole."""
        rows = list(self._rows([document]))
        if all(row["finish"] != ERROR for row in rows):
            write_text(self._text_file(document), PAGE_BREAK.join(f"{row['pred']}\n" for row in rows))

    def _text_file(self, document: Document) -> Path:
        return self._folder / f"{document.name}.txt"


def _is_eventful(entry: Row) -> bool:
    return entry["finish"] != STOP or bool(entry["recovery"])
