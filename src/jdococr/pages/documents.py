"""The user's scans and PDFs as documents, each with a name of its own that it keeps from run to run."""

import logging
import os
import re
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from jdococr.errors import Halt, UserError, and_more, first_line
from jdococr.pages.folders import IMAGE_SUFFIXES, Folder
from jdococr.pages.images import frame_count, picture_at
from jdococr.pages.page import Page, loose_key
from jdococr.pages.pdf import Pdf
from jdococr.runtime.files import FORMAT, read_log, write_rows
from jdococr.runtime.progress import progress

DOCUMENTS = ".documents.jsonl"
SUFFIXES = IMAGE_SUFFIXES | {".pdf"}
# What lies beside scans as a matter of course.
_COMPANIONS = {".txt", ".json", ".jsonl", ".md", ".csv", ".xml", ".yaml", ".db", ".ini"}
_FILES_AT_ONCE = 8
log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Document:
    name: str
    path: str
    size: int = 0
    modified_ns: int = 0
    checksum: int = 0
    pages: int = 0
    # Why it cannot be opened.
    error: str | None = None

    @property
    def is_pdf(self) -> bool:
        return self.path.lower().endswith(".pdf")

    @property
    def book(self) -> str:
        """A PDF or a TIFF of many pages is a book, and so is a folder of scans."""
        return self.name if self.is_pdf or self.pages > 1 else Path(self.path).parent.name

    @property
    def contents(self) -> tuple[int, int, int]:
        return self.size, self.checksum, self.pages

    @property
    def page_ids(self) -> list[str]:
        """One that cannot be opened has a single row, under its name."""
        numbered = not self.error and (self.is_pdf or self.pages > 1)
        return [f"{self.name}/{number}" for number in range(1, self.pages + 1)] if numbered else [self.name]

    def page(self, page_id: str, number: int, dpi: int) -> Page:
        path = Path(self.path)
        return Page(page_id, "", self.path, Pdf(path, dpi) if self.is_pdf else path, number)


def known_documents(folder: Path) -> list[Document]:
    """Those that earlier runs into `folder` have named."""
    return [Document(**{k: v for k, v in row.items() if k != "format"}) for row in read_log(folder / DOCUMENTS)]


def remember_documents(folder: Path, documents: Iterable[Document]) -> None:
    write_rows(folder / DOCUMENTS, ({"format": FORMAT, **asdict(document)} for document in documents))


def find_files(
    typed: Sequence[str], suffixes: Collection[str] = SUFFIXES, kinds: str = "PDFs or images"
) -> dict[Path, Path]:
    """Each file, once however often it is named, with the folder that it was found in."""
    files: dict[Path, Path] = {}
    expected = {*suffixes, *SUFFIXES, *_COMPANIONS}
    for word in typed:
        path = Path(os.path.abspath(Path(word).expanduser()))  # noqa: PTH100
        if path.is_dir():
            names = Folder(path).names
            files |= {path / name: files.get(path / name, path) for name in names if name.suffix.lower() in suffixes}
            if others := [str(name) for name in names if name.suffix.lower() not in expected]:
                log.warning("%s: not read, because they are not %s: %s", word, kinds, and_more(others))
        elif path.exists():
            files.setdefault(path, path.parent)
        else:
            raise UserError(f"{word}: there is no such folder or file; check the path")
    if not files:
        raise UserError(f"{typed[0]}: there are no {kinds} here; check the path")
    return files


def examine(path: Path, known: Document | None, count_pages: bool = True) -> Document:
    """Unnamed. A file whose size and time are as they were is not read again."""
    try:
        status = path.stat()
        if known and not known.error and (known.size, known.modified_ns) == (status.st_size, status.st_mtime_ns):
            return known
        document = Document("", str(path), status.st_size, status.st_mtime_ns)
        checksum = 0
        with path.open("rb") as file:
            while block := file.read(2**20):
                checksum = zlib.crc32(block, checksum)
        return replace(document, checksum=checksum, pages=_page_count(path, document.is_pdf) if count_pages else 0)
    except Halt:
        raise
    except (UserError, OSError) as error:
        return Document("", str(path), error=str(error))
    except Exception as error:  # what a library raises on one odd file must not end the job
        return Document("", str(path), error=f"{path}: {type(error).__name__}: {first_line(error)}")


def examine_all(files: Sequence[Path], earlier: Sequence[Document], count_pages: bool = True) -> list[Document]:
    known = {document.path: document for document in earlier}
    with ThreadPoolExecutor(_FILES_AT_ONCE) as pool, progress("opening", len(files), unit="files", delay_s=2) as bar:
        found = []
        for document in pool.map(lambda path: examine(path, known.get(str(path)), count_pages), files):
            found.append(document)
            bar.update()
    return found


def _page_count(path: Path, is_pdf: bool) -> int:
    return Pdf(path, 1).page_count() if is_pdf else frame_count(picture_at(path))


def name_documents(found: Sequence[Document], roots: dict[Path, Path], earlier: Sequence[Document]) -> list[Document]:
    """A name is the stem, with as much of the folder, and at last the suffix, as it takes to tell two apart."""
    names = {document.path: document.name for document in earlier}
    present = {document.path for document in found}
    moved: dict[object, list[str]] = {}
    for document in earlier:
        if document.path not in present and not os.path.lexists(document.path):
            moved.setdefault(_contents(document), []).append(document.name)
    for document in found:
        if document.path not in names and moved.get(_contents(document)):
            names[document.path] = moved[_contents(document)].pop(0)
    taken = {loose_key(name) for name in names.values()}
    pending = {d.path: _candidates(Path(d.path), roots[Path(d.path)]) for d in found if d.path not in names}
    while pending:
        optional_params = {path: next(candidates) for path, candidates in pending.items()}
        counts = Counter(map(loose_key, optional_params.values()))
        # `book/3.png` and the third page of `book.pdf` must not share an id, whichever came first.
        books, shelves = taken | counts.keys(), set(map(_shelf, taken))
        for path, name in optional_params.items():
            key = loose_key(name)
            if counts[key] == 1 and key not in taken and key not in shelves and _shelf(key) not in books:
                names[path] = name
                taken.add(key)
                del pending[path]
    return [replace(document, name=names[document.path]) for document in found]


def _shelf(name: str) -> str | None:
    """The name of the document that this could be a page of."""
    match = re.fullmatch(r"(.*)/[1-9]\d*", name)
    return match[1] if match else None


def _candidates(path: Path, root: Path) -> Iterator[str]:
    depth = len(path.relative_to(root).parts)
    yield path.stem
    yield "/".join([*path.parts[-depth:-1], path.stem])
    last = path.name if _has_namesake(path) else path.stem
    for parts in range(depth, len(path.parts)):
        yield "/".join([*path.parts[-parts:-1], last])
    # Names that differ only in case, which a later copy to Windows or macOS would merge.
    yield f"{path.name}-{zlib.crc32(os.fsencode(path)):08x}"


def _has_namesake(path: Path) -> bool:
    suffixes = {form for suffix in (*SUFFIXES, ".json", ".xml") for form in (suffix, suffix.upper())} - {path.suffix}
    return any(path.with_suffix(suffix).exists() for suffix in suffixes)


def _contents(document: Document) -> object:
    return loose_key(Path(document.path).name), document.size, document.checksum
