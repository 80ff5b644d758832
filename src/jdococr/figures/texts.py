"""The text of the page that a figure is on."""

import os
from collections.abc import Sequence
from functools import cache
from itertools import islice
from pathlib import Path

from jdococr.errors import UserError
from jdococr.layout.page import RUBY, Line
from jdococr.layout.pdf import read_layout
from jdococr.layout.reading_order import in_reading_order
from jdococr.pages.documents import Document
from jdococr.pages.page import TEXT_KEYS, id_key, id_of, text_of
from jdococr.pages.pdf import Pdf
from jdococr.pages.predictions import PREDICTIONS, read_corrected
from jdococr.runtime.text import read_text

_ENOUGH_CHARACTERS, _PAGES_SAMPLED = 20, 30


def read_given(typed: str | None) -> dict[str, str]:
    if typed is None:
        return {}
    path = Path(typed).expanduser()
    rows = read_corrected(path / PREDICTIONS if path.is_dir() else path)
    texts = {id_key(id_of(row, place) or ""): text_of(row, place, ("pred", *TEXT_KEYS)) for place, row in rows}
    if not texts:
        raise UserError(f"{path}: there are no pages here; give texts= the output of jdococr ocr")
    return texts


class PageTexts:
    def __init__(self, given: dict[str, str], documents: Sequence[Document]) -> None:
        self._given = given
        self._pages = {page: (d, number) for d in documents for number, page in enumerate(d.page_ids, 1)}
        self._books: dict[str, list[str]] = {}
        for document in documents:
            self._books.setdefault(document.book, []).extend(document.page_ids)
        if given and not any(id_key(page) in given for page in self._pages):
            raise UserError(f"texts= has none of these pages, such as {next(iter(self._pages))}; give it their OCR")
        self.sample = cache(self._sample)

    def of(self, page: str) -> str:
        if id_key(page) in self._given:
            return self._given[id_key(page)]
        document, number = self._pages[page]
        path = Path(document.path)
        if document.is_pdf and path.exists():
            items = in_reading_order(read_layout(Pdf(path, 72), number).items)
            return "\n".join(item.text for item in items if isinstance(item, Line) and item.role != RUBY)
        sidecar = path.with_suffix(".txt")
        return "".join(read_text(sidecar).split("\f")[number - 1 : number]) if os.path.isfile(sidecar) else ""  # noqa: PTH113

    def _sample(self, book: str) -> str:
        """Return enough of a book's text to tell its language, for a plate that has no text of its own."""
        texts = map(self.of, islice(self._books[book], _PAGES_SAMPLED))
        return next((text for text in texts if len(text.strip()) >= _ENOUGH_CHARACTERS), "")
