"""Finding the files that the user named, and matching them with the documents of earlier runs."""

import logging
import os
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from jdococr.errors import Halt, UserError, and_more, first_line
from jdococr.pages.documents import Document
from jdococr.pages.folders import IMAGE_SUFFIXES, Folder
from jdococr.pages.images import frame_count, picture_at
from jdococr.pages.naming import name_documents
from jdococr.pages.pdf import Pdf
from jdococr.runtime.files import file_checksum
from jdococr.runtime.progress import progress

SUFFIXES = IMAGE_SUFFIXES | {".pdf"}
# Files of these kinds usually lie beside scans, so skipping them needs no warning.
_SIDECARS = {".txt", ".json", ".jsonl", ".md", ".csv", ".xml", ".yaml", ".db", ".ini"}
_FILES_AT_ONCE = 8
log = logging.getLogger(__name__)


def may_exist(path: str) -> bool:
    """A file in a folder that cannot be read today is not gone."""
    try:
        os.lstat(path)
    except OSError as error:
        return not isinstance(error, FileNotFoundError | NotADirectoryError)
    return True


class Inputs:
    """This run's documents and those that the output folder already knows.

    A renamed file is recognised by its contents. One that is gone, or cannot be opened today, keeps its results.
    `roots` has the folder in which each file was found.
    """

    def __init__(
        self,
        found: Sequence[Document],
        roots: dict[Path, Path],
        earlier: Sequence[Document],
        exists: Callable[[str], bool] = may_exist,
    ) -> None:
        paths = {document.path for document in found}
        missing = [document for document in earlier if document.path not in paths and not exists(document.path)]
        self.earlier = {document.name: document for document in earlier}
        self.current = name_documents(found, roots, earlier, missing)
        # A missing file that never opened has no results to keep.
        self.known = {name: old for name, old in self.earlier.items() if not old.error or exists(old.path)}
        self.known |= {new.name: new for new in self.current if not new.error or not self._had_results(new.name)}
        names = {document.name for document in self.current}
        self.gone = [document for document in missing if document.name not in names and not document.error]

    def prune(self, drop: Callable[[Document], bool]) -> None:
        """Forget each document that is gone, if `drop` could delete all its results."""
        for document in filter(drop, self.gone):
            del self.known[document.name]
        self.gone = [document for document in self.gone if document.name in self.known]

    def notes(self) -> list[str]:
        """Return the summary's lines about inputs that were renamed or are gone."""
        renamed = [
            f"{Path(new.path).name} is {new.name}"
            for new in self.current
            if Path(self.earlier.get(new.name, new).path).name != Path(new.path).name
        ]
        notes = [f"{len(renamed):,} renamed inputs keep their results and names: {and_more(renamed)}."] * bool(renamed)
        return notes + gone_note([document.name for document in self.gone])

    def _had_results(self, name: str) -> bool:
        return name in self.earlier and not self.earlier[name].error


def gone_note(names: Sequence[str]) -> list[str]:
    note = f"{len(names):,} inputs are gone, and their results are kept: {and_more(names)}. "
    return [f"{note}prune=true drops the results that you have not corrected."] if names else []


def find_files(
    typed: Sequence[str], suffixes: Collection[str] = SUFFIXES, kinds: str = "PDFs or images"
) -> dict[Path, Path]:
    """Return each file once, however often it is named, with the folder in which it was found.

    A subfolder that cannot be read is returned too, so that it fails as an input and is counted.
    """
    files: dict[Path, Path] = {}
    for word in typed:
        path = absolute_path(word)
        if path.is_dir():
            folder = Folder(path)
            found = [path / name for name in folder.without_generated(folder.with_suffix(suffixes))]
            files |= {file: files.get(file, path) for file in (*found, *folder.unreadable)}
            skipped = [name for name in folder.names if name.suffix.lower() not in {*suffixes, *_SIDECARS}]
            if others := [str(name) for name in skipped if not folder.is_generated(name)]:
                log.warning(
                    "%s: %d files are not read, because they are not %s: %s", word, len(others), kinds, and_more(others)
                )
        elif path.exists():
            files.setdefault(path, path.parent)
        else:
            raise UserError(f"{word}: there is no such folder or file; check the path")
    if not files:
        raise UserError(f"{typed[0]}: there are no {kinds} here; check the path")
    return files


def absolute_path(typed: str) -> Path:
    """Unlike `Path.resolve`, this keeps the name of a symbolic link."""
    return Path(os.path.abspath(Path(typed).expanduser()))  # noqa: PTH100


def examine_all(files: Collection[Path], earlier: Sequence[Document], count_pages: bool = True) -> list[Document]:
    """Return a document for each file, with its checksum and page count but no name yet."""
    known = {document.path: document for document in earlier}
    with ThreadPoolExecutor(_FILES_AT_ONCE) as pool, progress("opening", len(files), unit="files", delay_s=2) as bar:
        found = []
        for document in pool.map(lambda path: _examine(path, known.get(str(path)), count_pages), files):
            found.append(document)
            bar.update()
    return found


def _examine(path: Path, known: Document | None, count_pages: bool) -> Document:
    """A file with the same size and modification time as before is not read again."""
    try:
        if path.is_dir():
            raise UserError(f"{path}: this folder cannot be read; check its permissions")
        status = path.stat()
        if known and not known.error and (known.size, known.modified_ns) == (status.st_size, status.st_mtime_ns):
            return known
        document = Document("", str(path), status.st_size, status.st_mtime_ns, file_checksum(path))
        if not count_pages:
            return document
        return replace(document, pages=Pdf(path, 1).page_count() if document.is_pdf else frame_count(picture_at(path)))
    except Halt:
        raise
    except (UserError, OSError) as error:
        return Document("", str(path), error=str(error))
    except Exception as error:  # A library's exception on one odd file must not end the job.
        return Document("", str(path), error=f"{path}: {type(error).__name__}: {first_line(error)}")
