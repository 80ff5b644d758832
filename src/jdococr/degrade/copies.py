"""A `degrade` folder. Its resume log has each source page's number, and the checksum of the image that was copied."""

import zlib
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path

from jdococr.pages.images import opened, picture_at, read_image
from jdococr.pages.page import Page
from jdococr.pages.page_log import PAGE_LOG
from jdococr.pages.writer import PageSetWriter, image_name
from jdococr.runtime.bulk import Failures
from jdococr.runtime.corrections import OutputFiles
from jdococr.runtime.files import FORMAT, Row
from jdococr.runtime.host import cores
from jdococr.runtime.progress import progress
from jdococr.runtime.resume import ResumeLog

# The copies go into this split, so that `train` recognises them as a benchmark.
SPLIT, MAX_STRENGTH = "test", 4


class Copies:
    def __init__(self, folder: Path, pages: Sequence[Page], strengths: Sequence[int]) -> None:
        self._log, self._strengths = ResumeLog(folder / PAGE_LOG, "id"), strengths
        rows = (row for number, page in enumerate(pages) for row in _rows(page, number, strengths))
        history = (row for row in rows if (folder / SPLIT / row["file_name"]).exists())
        self.writer = PageSetWriter(OutputFiles(folder), SPLIT, history)

    def update(self, pages: Sequence[Page], failures: Failures) -> list[Page]:
        """Log each page, and delete the copies of images that were replaced. Return the pages that can be opened."""
        opening = failures.run(_checksum, pages, cores(), progress("opening", len(pages), delay_s=2))
        checksums, taken = {page.id: crc for page, crc in opening}, {entry["number"] for entry in self._log.rows()}
        for position, page in enumerate(pages):
            entry = self._log.get(page.id, {})
            if page.id in checksums and entry.get("checksum") != checksums[page.id]:
                taken.add(number := entry["number"] if entry else next(n for n in count(position) if n not in taken))
                # Release 0.1.0 logged nothing, but its undamaged copy shows whether the image is still the same.
                clean = self.writer.path.parent / _rows(page, number, [0])[0]["file_name"]
                if entry or (clean.exists() and read_image(picture_at(clean)).tobytes() != read_image(page).tobytes()):
                    self._remove(page, number)
                self._log.add({"format": FORMAT, "id": page.id, "number": number, "checksum": checksums[page.id]})
        return [page for page in pages if page.id in checksums]

    def missing(self, page: Page) -> list[Row]:
        rows = _rows(page, self._log[page.id]["number"], self._strengths)
        return [row for row in rows if not self.writer.has_file(row["file_name"])]

    def publish(self, pages: Sequence[Page], prune: bool) -> tuple[int, list[str]]:
        """List the copies. Return their number, and the ids of pages that have copies but no longer an image."""
        rows, gone = [], []
        for page in (page for page in pages if page.id in self._log):
            number = self._log[page.id]["number"]
            copies = _rows(page, number, self._strengths)
            if prune and not page.image and not any(self.writer.is_edited(row["file_name"]) for row in copies):
                self._remove(page, number)
            elif copies := [row for row in copies if self.writer.has_file(row["file_name"])]:
                rows += copies
                gone += [page.id] * (not page.image)
        return self.writer.publish(rows), gone

    def _remove(self, page: Page, number: int) -> None:
        for row in _rows(page, number, range(MAX_STRENGTH + 1)):
            self.writer.remove_file(row["file_name"])


def _checksum(page: Page) -> int:
    with opened(page) as (_, file):
        file.seek(0)
        return zlib.crc32(file.read(), page.frame or 0)


def _rows(page: Page, number: int, strengths: Iterable[int]) -> list[Row]:
    """The copies of a page are one document, so that a confidence interval does not count them as independent."""
    metadata = {"text": page.text, **page.metadata, "document": page.document}
    names = {strength: image_name(f"{number:06}-{strength}") for strength in strengths}
    return [{"file_name": name, "id": f"{page.id}@{s}", **metadata, "degradation": s} for s, name in names.items()]
