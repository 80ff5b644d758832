"""A document is one of the user's scans or PDFs. An output folder remembers its documents in `.documents.jsonl`."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from jdococr.pages.page import Page
from jdococr.pages.pdf import Pdf
from jdococr.runtime.files import FORMAT, read_log, write_rows

DOCUMENTS = ".documents.jsonl"


@dataclass(frozen=True, slots=True)
class Document:
    # Results are stored under this name. The document keeps it when its file is moved or renamed.
    name: str
    path: str
    size: int = 0
    modified_ns: int = 0
    checksum: int = 0
    pages: int = 0
    # If the file cannot be opened, this says why.
    error: str | None = None

    @property
    def is_pdf(self) -> bool:
        return self.path.lower().endswith(".pdf")

    @property
    def is_one_scan(self) -> bool:
        return not self.is_pdf and self.pages <= 1

    @property
    def book(self) -> str:
        """Return the book's name. A PDF or a multi-page TIFF is a book, and so is a folder of scans."""
        return Path(self.path).parent.name if self.is_one_scan else self.name

    @property
    def contents(self) -> tuple[int, int, int]:
        return self.size, self.checksum, self.pages

    @property
    def page_ids(self) -> list[str]:
        """Return an id for each page. A single scan, or a file that cannot be opened, has its name as its only id."""
        if self.error or self.is_one_scan:
            return [self.name]
        return [f"{self.name}/{number}" for number in range(1, self.pages + 1)]

    def to_pages(self, dpi: int) -> list[Page]:
        image = Pdf(Path(self.path), dpi) if self.is_pdf else Path(self.path)
        return [Page(page_id, "", self.path, image, number) for number, page_id in enumerate(self.page_ids, 1)]


def known_documents(folder: Path) -> list[Document]:
    """Return the documents of earlier runs into `folder`."""
    return [Document(**{k: v for k, v in row.items() if k != "format"}) for row in read_log(folder / DOCUMENTS)]


def remember_documents(folder: Path, documents: Iterable[Document]) -> None:
    write_rows(folder / DOCUMENTS, ({"format": FORMAT, **asdict(document)} for document in documents))
