"""Generating the scans of synthetic books, which stay in the run's folder."""

import random
from collections.abc import Callable, Collection, Sequence
from dataclasses import astuple
from functools import partial
from pathlib import Path

from PIL import Image

from jdococr.errors import UserError, require_extra
from jdococr.finder.labels import LabelledPage
from jdococr.finder.settings import FinderConfig
from jdococr.pages.figures import Mark
from jdococr.pages.folders import IMAGE_SUFFIXES
from jdococr.pages.inputs import find_files
from jdococr.pages.page import Page
from jdococr.runtime.bulk import each
from jdococr.runtime.files import FORMAT, atomic_file, cache_folder
from jdococr.runtime.progress import progress
from jdococr.runtime.resume import ResumeLog
from jdococr.runtime.workers.pool import WorkerPool
from jdococr.runtime.workers.process import WorkerNeeds

BOOKS = "books"
_WORKER = WorkerNeeds(memory_bytes=2_000_000_000, timeout_s=300)


def make_books(config: FinderConfig, folder: Path) -> list[LabelledPage]:
    if not (pages := config.books.pages):
        return []
    require_extra("synth", "augraphy", "books.pages=")
    log = ResumeLog(folder / BOOKS / "marks.jsonl", "number")
    books = log.path.parent.absolute()
    if waiting := [number for number in range(pages) if number not in log or not _image(books, number).exists()]:
        fonts = [*sorted(cache_folder("fonts").glob("*.ttf")), *_files(config.books.fonts, (".ttf", ".otf"), "fonts")]
        pictures = _files(config.books.pictures, IMAGE_SUFFIXES, "pictures")
        build = partial(_page_maker, fonts, pictures, config.books.covers, config.seed, books)
        with WorkerPool(build, config, _WORKER) as workers, progress("making", pages, pages - len(waiting)) as bar:
            for number, marks in each(workers, waiting, workers.capacity + 2):
                if isinstance(marks, UserError):
                    raise marks
                log.add({"format": FORMAT, "number": number, "marks": list(map(astuple, marks))})
                bar.update()
    return [
        LabelledPage(
            Page(str(row["number"]), "", str(log.path), _image(books, row["number"])),
            tuple(Mark(tuple(bbox), kind) for bbox, kind in row["marks"]),
        )
        for row in log.rows(sorted(log))
    ]


def _files(typed: Sequence[str], suffixes: Collection[str], kinds: str) -> list[Path]:
    return sorted(find_files(typed, suffixes, kinds)) if typed else []


def _image(folder: Path, number: int) -> Path:
    return folder / f"{number:06}.jpg"


def _page_maker(
    fonts: list[Path], pictures: list[Path], covers: float, seed: int, folder: Path
) -> Callable[[int], list[Mark]]:
    from jdococr.finder.books.assets import Assets
    from jdococr.finder.books.scanner import scanned_book

    assets = Assets(fonts, pictures)

    def make(number: int) -> list[Mark]:
        rng = random.Random(f"{seed}/{number}")
        pixels, marks = scanned_book(assets, rng, covers)
        with atomic_file(_image(folder, number), sync=False) as file:
            Image.fromarray(pixels).save(file, "JPEG", quality=rng.randint(45, 92))
        return marks

    return make
