"""`jdococr corpus` against the truth, against other converters, and as documents grow."""

import json
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pypdfium2

from benchmarks.corpus.measures import counts, errors
from benchmarks.corpus.typeset import Book, printer, typeset
from jdococr.runtime.files import read_log
from jdococr.runtime.host import cores
from jdococr.runtime.text import read_text

_PARAGRAPHS_PER_BOOK, _FIRST_SEED = 40, 2000
# pymupdf4llm is under the AGPL, so it lives in an environment of its own. OCR is off: the PDFs have their text.
# Like ours, it converts one file on each core.
_PEER = """
import multiprocessing, os, pathlib, sys, pymupdf4llm
def convert(name):
    text = pymupdf4llm.to_markdown(name, use_ocr=False, header=False, footer=False)
    pathlib.Path(sys.argv[1], pathlib.Path(name).stem + ".md").write_text(text)
with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
    pool.map(convert, sorted(sys.argv[2:], key=os.path.getsize, reverse=True), chunksize=1)
"""


def books_of(articles: Path, pages: int, folder: Path) -> list[Book]:
    """`articles` are JSON Lines with `paragraphs`. Each book has its own seed, and so its own design."""
    texts = [
        text for line in articles.read_text(encoding="utf-8").splitlines() for text in json.loads(line)["paragraphs"]
    ]
    texts = [text.replace("\n", "") for text in texts if text.endswith("。")]
    books: list[Book] = []
    folder.mkdir(exist_ok=True)
    with printer() as page:
        while sum(book.pages for book in books) < pages:
            start = (_FIRST_SEED + len(books)) * _PARAGRAPHS_PER_BOOK % max(1, len(texts) - _PARAGRAPHS_PER_BOOK)
            books.append(
                typeset(
                    page, texts[start:][:_PARAGRAPHS_PER_BOOK], _FIRST_SEED + len(books), folder / f"{len(books)}.pdf"
                )
            )
    return books


def accuracy(books: list[Book], folder: Path) -> Iterator[dict[str, str]]:
    _ours([book.path for book in books], folder / "ours")
    removed = read_log(folder / "ours/removed.jsonl")
    for name, vertical in (("Vertical", True), ("Horizontal", False)):
        total = Counter[str]()
        for book in (book for book in books if book.vertical == vertical):
            own = [row for row in removed if row["id"] == book.path.stem]
            total += counts(book, read_text(folder / "ours" / f"{book.path.stem}.md"), own)
        parts = {
            "Heads and numbers gone": ("gone", "furniture"),
            "Right level": ("level", "hit"),
            "Paragraphs whole": ("whole", "paragraphs"),
        }
        parts |= {
            "Tables exact": ("exact", "tables"),
            "Split tables rejoined": ("rejoined", "split"),
            "Notes moved": ("moved", "notes"),
        }
        yield {
            "": f"{name}, {total['pages']} pages",
            "Body kept in order": f"{total['kept'] / total['body']:.2%}",
            "Heading F1": f"{2 * total['hit'] / (total['headings'] + total['marked']):.3f}",
            **{head: f"{total[part]:,} of {total[whole]:,}" for head, (part, whole) in parts.items()},
        }


def against_others(sets: dict[str, list[Book]], peer: str | None, folder: Path) -> Iterator[dict[str, str]]:
    """Each is one command on all cores, its start included. `peer` is a Python that has pymupdf4llm."""
    for number, (name, books) in enumerate(sets.items()):
        paths, size = [book.path for book in books], sum(errors(book, "") for book in books)
        for converter, out, seconds in timed_conversions(paths, peer, folder / str(number)):
            wrong = sum(
                errors(book, read_text(out / f"{book.path.stem}.md"), converter != "pdftotext") for book in books
            )
            yield {
                "Pages": name,
                "Converter": converter,
                "Character errors": f"{wrong:,} ({wrong / size:.2%})",
                "Seconds": f"{seconds:.1f}",
            }


def on_real_pdfs(paths: list[Path], peer: str | None, folder: Path) -> Iterator[dict[str, str]]:
    """Other people's PDFs have no known text, so this compares only the time and the amount of text."""
    pages, ours = sum(len(pypdfium2.PdfDocument(path)) for path in paths), None
    for converter, out, seconds in timed_conversions(paths, peer, folder / "real"):
        texts, ours = ["".join(read_text(file).split()) for file in out.glob("*.md")], ours or seconds
        yield {
            "Converter": converter,
            "Files with text": f"{sum(map(bool, texts))} of {len(paths)}",
            f"Seconds for {pages} pages": f"{seconds:.1f}",
            "Ours is": f"{seconds / ours:.1f}x",
        }


def timed_conversions(paths: list[Path], peer: str | None, folder: Path) -> Iterator[tuple[str, Path, float]]:
    converters = {"jdococr": _ours, "pdftotext": _pdftotext}
    if peer:
        converters["pymupdf4llm"] = lambda paths, out: subprocess.run(
            [peer, "-c", _PEER, out, *paths], check=True, capture_output=True
        )
    for converter, convert in converters.items():
        (out := folder / converter).mkdir(parents=True)
        started = time.perf_counter()
        convert(paths, out)
        yield converter, out, time.perf_counter() - started


def growth(pdf: Path, folder: Path) -> Iterator[dict[str, str]]:
    source = pypdfium2.PdfDocument(pdf)
    for pages in (1, 25, 250, 1000):
        longer = pypdfium2.PdfDocument.new()
        longer.import_pages(source, [number % len(source) for number in range(pages)])
        longer.save(folder / f"{pages}.pdf")
        started = time.perf_counter()
        _ours([folder / f"{pages}.pdf"], folder / f"growth-{pages}")
        yield {"Pages": f"{pages:,}", "Seconds": f"{time.perf_counter() - started:.1f}"}


def known_book(pdf: Path, text: Path) -> Book:
    """A real PDF with its text in a file, a paragraph a line."""
    return Book(pdf, True, [("p", line) for line in re.split(r"\n+", read_text(text))])


def _ours(paths: list[Path], out: Path) -> None:
    """A PDF that has no usable text makes the command fail, after it has converted the others."""
    subprocess.run([sys.executable, "-m", "jdococr.corpus", *paths, f"out={out}"], capture_output=True)
    assert (out / "corpus.jsonl").exists()


def _pdftotext(paths: list[Path], out: Path) -> None:
    run = partial(subprocess.run, check=True, capture_output=True)
    with ThreadPoolExecutor(cores()) as pool:
        list(pool.map(run, (["pdftotext", path, out / f"{path.stem}.md"] for path in paths)))
