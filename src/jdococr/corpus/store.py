"""A `corpus` folder: a Markdown file for each document, `corpus.jsonl`, and a record of what was removed."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from urllib.parse import quote

from jdococr.corpus.duplicates import Duplicates, fingerprints
from jdococr.corpus.sources import Source
from jdococr.errors import UserError
from jdococr.layout.characters import GETA
from jdococr.layout.page import PAGE_NUMBER, RUBY
from jdococr.pages.documents import Document
from jdococr.pages.naming import counting_order
from jdococr.pages.predictions import PREDICTIONS
from jdococr.runtime.bulk import ERRORS
from jdococr.runtime.corrections import OutputFiles
from jdococr.runtime.files import FORMAT, Row, readable_name, row_line, to_utf8, write_rows
from jdococr.runtime.html import INDEX, write_page
from jdococr.runtime.resume import ResumeLog
from jdococr.runtime.text import read_text

CORPUS, REMOVED, _LOG = "corpus.jsonl", "removed.jsonl", ".converted.jsonl"
PRODUCTS = (CORPUS, REMOVED, INDEX, ERRORS, _LOG)
# The HTML page shows this many removed lines of each document, and in all. `removed.jsonl` has the rest.
_MAX_LINES, _MAX_LINES_IN_ALL = 300, 100_000


@dataclass
class Converted:
    markdown: str
    pages: int
    # For each page whose text is missing or incomplete, this has the reason.
    unread: dict[int, str]
    removed: list[Row]
    # The built-in reader read these pages from their images.
    scanned: list[int] = field(default_factory=list)


class CorpusStore:
    def __init__(self, folder: Path) -> None:
        self.folder, self.files = folder, OutputFiles(folder)
        self._log = ResumeLog(folder / _LOG, lambda row: row["document"]["name"])
        self.documents = {row["document"]["name"]: Document(**row["document"]) for row in self._log.rows()}

    def waiting(self, sources: Sequence[Source]) -> list[Source]:
        """Return the sources that are new or have changed, or whose Markdown is gone. Record those that have moved."""
        waiting = []
        for source in sources:
            new, old = source.document, self.documents.get(source.document.name)
            exists = (self.folder / (name := f"{new.name}.md")).exists()
            if exists and old is None and name not in self.files:
                raise UserError(f"{self.folder / name} is not from jdococr corpus; choose another out=")
            if old is None or old.contents != new.contents or not exists:
                waiting.append(source)
            elif old != new:
                self._log.add(self._log[new.name] | {"source": source.origin, "document": asdict(new)})
        return waiting

    def add(self, source: Source, converted: Converted) -> None:
        self.files.write(f"{source.document.name}.md", [to_utf8(converted.markdown)])
        row = {"format": FORMAT, "source": source.origin, "pages": converted.pages, "unread": converted.unread}
        self._log.add(
            row | {"scanned": converted.scanned, "removed": converted.removed, "document": asdict(source.document)}
        )

    def publish(self, similarity: float) -> Counter[str]:
        """Build the corpus from the Markdown files as they stand, so that the user's corrections go into it."""
        self._log.keep(name for name in sorted(self._log, key=counting_order) if (self.folder / f"{name}.md").exists())
        counts, summaries, duplicates = Counter[str](), list[Row](), Duplicates(similarity)

        def lines() -> Iterator[bytes]:
            for name, row in zip(self._log, self._log.rows(), strict=True):
                text = read_text(self.folder / f"{name}.md")
                entry = {"format": FORMAT, "id": name, "source": _public(row["source"]), "pages": row["pages"]}
                entry |= {"unread_pages": sorted(map(int, row["unread"])), **duplicates.of(name, fingerprints(text))}
                entry["scanned_pages"] = row.get("scanned", [])
                shown = _grouped(row["removed"])[: min(_MAX_LINES, _MAX_LINES_IN_ALL - counts["shown"])]
                counts.update(documents=1, pages=row["pages"], characters=len(text), unread=len(row["unread"]))
                counts.update(duplicates=bool(entry["duplicate"]), shown=len(shown), unnamed=text.count(GETA))
                reasons = Counter(removal["reason"] for removal in row["removed"])
                summaries.append(
                    entry
                    | {"link": quote(os.fsencode(name)), "unread": row["unread"], "lines": shown, "reasons": reasons}
                )
                yield row_line(entry | {"characters": len(text), "unknown_characters": text.count(GETA), "text": text})

        self.files.adopt(CORPUS)
        self.files.write(CORPUS, lines())
        removals = ((row["document"]["name"], removal) for row in self._log.rows() for removal in row["removed"])
        write_rows(self.folder / REMOVED, ({"format": FORMAT, "id": name, **removal} for name, removal in removals))
        write_page(self.folder, "corpus/view.html", documents=summaries, counts=counts)
        return counts


def _public(source: str) -> str:
    """A corpus is made to be published, so it names its sources without the user's folders."""
    path = Path(source)
    return readable_name(f"{path.parent.name}/{path.name}" if path.name == PREDICTIONS else path.name)


def _grouped(removed: list[Row]) -> list[tuple[str, str, list[int]]]:
    """List each removed text once, with its pages. The removals that are most likely to be mistakes come first."""
    pages: dict[tuple[str, str], list[int]] = {}
    for removal in removed:
        pages.setdefault((removal["reason"], removal["text"]), []).append(removal["page"])
    routine = (RUBY, PAGE_NUMBER)
    return sorted(((*key, numbers) for key, numbers in pages.items()), key=lambda line: (line[0] in routine, line[0]))
