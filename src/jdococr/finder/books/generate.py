"""Making the scans of made-up books, which stay in the run's folder."""

import random
from collections.abc import Callable, Collection, Sequence
from dataclasses import astuple
from functools import partial
from pathlib import Path

from PIL import Image

from jdococr.errors import UserError, require_extra
from jdococr.finder.labels import Labelled
from jdococr.finder.settings import FinderConfig
from jdococr.pages.documents import find_files
from jdococr.pages.figures import Mark
from jdococr.pages.folders import IMAGE_SUFFIXES
from jdococr.pages.page import Page
from jdococr.runtime.bulk import each
from jdococr.runtime.files import FORMAT, append_rows, atomic_file, cache_folder, read_log, repair_log
from jdococr.runtime.progress import progress
from jdococr.runtime.workers.pool import WorkerPool
from jdococr.runtime.workers.process import WorkerNeeds

BOOKS = "books"
_WORKER = WorkerNeeds(memory_bytes=2_000_000_000, timeout_s=300)


def make_books(config: FinderConfig, folder: Path) -> list[Labelled]:
    if not (pages := config.books.pages):
        return []
    require_extra("synth", "augraphy", "books.pages=")
    log = folder / BOOKS / "marks.jsonl"
    repair_log(log)
    rows = read_log(log)
    if waiting := sorted(set(range(pages)) - {row["number"] for row in rows}):
        fonts = [*sorted(cache_folder("fonts").glob("*.ttf")), *_files(config.books.fonts, (".ttf", ".otf"), "fonts")]
        pictures = _files(config.books.pictures, IMAGE_SUFFIXES, "pictures")
        build = partial(_printer, fonts, pictures, config.books.covers, config.seed, log.parent.absolute())
        with WorkerPool(build, config, _WORKER) as workers, progress("printing", pages, len(rows)) as bar:
            for number, marks in each(workers, waiting, workers.capacity + 2):
                if isinstance(marks, UserError):
                    raise marks
                append_rows(log, [{"format": FORMAT, "number": number, "marks": list(map(astuple, marks))}])
                bar.update()
    return [
        Labelled(
            Page(str(row["number"]), "", str(log), _image(log.parent, row["number"])),
            tuple(Mark(tuple(bbox), kind) for bbox, kind in row["marks"]),
        )
        for row in sorted(read_log(log), key=lambda row: row["number"])
    ]


def _files(typed: Sequence[str], suffixes: Collection[str], kinds: str) -> list[Path]:
    return sorted(find_files(typed, suffixes, kinds)) if typed else []


def _image(folder: Path, number: int) -> Path:
    return folder / f"{number:06}.jpg"


def _printer(
    fonts: list[Path], pictures: list[Path], covers: float, seed: int, folder: Path
) -> Callable[[int], list[Mark]]:
    from jdococr.finder.books.assets import Assets
    from jdococr.finder.books.scanner import scanned_book

    stock = Assets(fonts, pictures)

    def make(number: int) -> list[Mark]:
        rng = random.Random(f"{seed}/{number}")
        pixels, marks = scanned_book(stock, rng, covers)
        with atomic_file(_image(folder, number), sync=False) as file:
            Image.fromarray(pixels).save(file, "JPEG", quality=rng.randint(45, 92))
        return marks

    return make
