"""A `corpus` folder: a Markdown file for each document, `corpus.jsonl`, and what was removed."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import jinja2

from jdococr.corpus.duplicates import Duplicates, fingerprints
from jdococr.corpus.sources import Source
from jdococr.errors import UserError
from jdococr.layout.page import PAGE_NUMBER, RUBY
from jdococr.pages.documents import Document
from jdococr.runtime.bulk import ERRORS
from jdococr.runtime.files import (
    FORMAT,
    Row,
    append_rows,
    atomic_file,
    read_text,
    repair_log,
    row_line,
    scan_log,
    write_text,
)

CORPUS, REMOVED, VIEW, _LOG = "corpus.jsonl", "removed.jsonl", "index.html", ".converted.jsonl"
PRODUCTS = (CORPUS, REMOVED, VIEW, ERRORS, _LOG)
# Of each document, and of all, the lines that the view shows. The rest are in `removed.jsonl`.
_SHOWN, _SHOWN_IN_ALL = 300, 100_000


@dataclass
class Converted:
    markdown: str
    pages: int
    # Why each page that has no text here has none.
    unread: dict[int, str]
    removed: list[Row]


class Store:
    """The log has a row for each conversion, and a document's last one counts. Only where that is stays in memory."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._log = folder, folder / _LOG
        repair_log(self._log)
        rows = ((start, Document(**row["document"])) for start, _, row in scan_log(self._log))
        self._entries = {document.name: (start, document) for start, document in rows}

    @property
    def documents(self) -> list[Document]:
        return [document for _, document in self._entries.values()]

    def waiting(self, sources: Sequence[Source]) -> list[Source]:
        """Those that are new or have changed, or whose Markdown is gone."""
        found = []
        for source in sources:
            document, path = source.document, self._path(source.document.name)
            _, old = self._entries.get(document.name, (0, None))
            if old is None and path.exists():
                raise UserError(f"{path} is not from jdococr corpus; choose another out=")
            if old is None or (old.size, old.checksum) != (document.size, document.checksum) or not path.exists():
                found.append(source)
        return found

    def add(self, source: Source, converted: Converted) -> None:
        """A first row, with no checksum, claims the file. A kill before the second leaves it to be done again."""
        origin = [str(file) for file in source.files] or [source.document.path.rpartition(".jsonl")[0] + ".jsonl"]
        row = {"format": FORMAT, "source": origin[0] if len(origin) == 1 else str(source.files[0].parent)}
        row |= {"pages": converted.pages, "unread": converted.unread, "removed": converted.removed}
        document = asdict(source.document)
        append_rows(self._log, [row | {"removed": [], "document": document | {"checksum": -1, "modified_ns": 0}}])
        write_text(self._path(source.document.name), converted.markdown)
        self._entries[source.document.name] = self._log.stat().st_size, source.document
        append_rows(self._log, [row | {"document": document}])

    def publish(self, similarity: float) -> Counter[str]:
        """Built from the Markdown files as they stand, so that a correction by hand goes into the corpus."""
        duplicates, counts, summaries, budget = Duplicates(similarity), Counter[str](), [], _SHOWN_IN_ALL
        with atomic_file(self.folder / CORPUS) as corpus, atomic_file(self.folder / REMOVED) as removed:
            for name, row in self._rows():
                text = read_text(self._path(name))
                entry = {"format": FORMAT, "id": name, "source": row["source"], "pages": row["pages"]}
                entry |= {"unread_pages": sorted(map(int, row["unread"])), **duplicates.of(name, fingerprints(text))}
                corpus.write(row_line(entry | {"characters": len(text), "text": text}))
                removed.writelines(row_line({"format": FORMAT, "id": name, **one}) for one in row["removed"])
                counts.update(documents=1, pages=row["pages"], characters=len(text), unread=len(row["unread"]))
                counts.update(duplicates=bool(entry["duplicate"]))
                lines = _grouped(row["removed"])[: min(_SHOWN, budget)]
                budget -= len(lines)
                summaries.append(
                    entry
                    | {
                        "unread": row["unread"],
                        "lines": lines,
                        "reasons": Counter(one["reason"] for one in row["removed"]),
                    }
                )
        template = Path(__file__).with_name("view.html").read_text(encoding="utf-8")
        write_text(
            self.folder / VIEW, jinja2.Template(template, autoescape=True).render(documents=summaries, counts=counts)
        )
        return counts

    def _rows(self) -> Iterator[tuple[str, Row]]:
        with self._log.open("rb") as log:
            for name, (start, _) in sorted(self._entries.items()):
                if self._path(name).exists():
                    log.seek(start)
                    yield name, json.loads(log.readline())

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}.md"


def _grouped(removed: list[Row]) -> list[tuple[str, str, list[int]]]:
    """A running head is shown once, with its pages. What is most likely to be a mistake comes first."""
    pages: dict[tuple[str, str], list[int]] = {}
    for one in removed:
        pages.setdefault((one["reason"], one["text"]), []).append(one["page"])
    routine = (RUBY, PAGE_NUMBER)
    return sorted(((*key, own) for key, own in pages.items()), key=lambda line: (line[0] in routine, line[0]))
