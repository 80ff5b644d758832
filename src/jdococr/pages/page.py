"""A page: an id, the text it shows, and where its image is."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import IO, Literal, Protocol

from jdococr.errors import UserError
from jdococr.runtime.files import Row, readable_name

# JSSODa's test set calls the text `passage`.
TEXT_KEYS = ("text", "passage")
FILE_KEYS = ("file_name", "image", "image_path")
_NOT_METADATA = {"id", "format", "frame", "question", "pred", "input", *TEXT_KEYS, *FILE_KEYS}
_NO_METADATA: Mapping[str, object] = {}
_SPLIT_KANA = re.compile("[\u3041-\u30ff][\u3099\u309a]")


class ImageSource(Protocol):
    """An image file, on disk or inside a table. Its `str` gives its location, for messages."""

    def open(self, mode: Literal["rb"], /) -> IO[bytes]: ...


@dataclass(frozen=True, slots=True)
class TextInput:
    """What a language model is given in place of an image."""

    text: str
    place: str

    def open(self, mode: Literal["rb"], /) -> IO[bytes]:
        raise UserError(f"{self.place}: this page has a text and no image; it is for a language model")

    def __str__(self) -> str:
        return self.place


@dataclass(frozen=True, slots=True)
class Page:
    id: str
    text: str
    # Where the page is listed, such as `pages/metadata.jsonl:7`.
    place: str
    # This is None if the image is missing.
    image: ImageSource | None = None
    # The page number within a PDF or a multi-page TIFF, counting from 1.
    frame: int | None = None
    # The page's other columns, such as `is_vertical`. They are read only on request.
    metadata: Mapping[str, object] = field(default_factory=lambda: _NO_METADATA, compare=False)

    @property
    def document(self) -> str:
        return document_of(self.id, self.metadata)


def document_of(page_id: str, metadata: Mapping[str, object]) -> str:
    """Return the `document` column, or `book` for an id such as `book/3`. Any other page is a document of its own."""
    return id_key(str(metadata.get("document", "")) or re.sub(r"/\d+$", "", page_id))


def id_key(page_id: str) -> str:
    """Normalise an id for matching. Japanese file names are decomposed on macOS, and may be in Shift_JIS."""
    return unicodedata.normalize("NFC", readable_name(page_id))


def loose_key(name: object) -> str:
    """Normalise a name that may have been typed on a system that ignores case."""
    return id_key(str(name)).casefold()


def require_unique(ids_and_places: Iterable[tuple[str, str]]) -> None:
    seen: dict[str, str] = {}
    for page_id, place in ids_and_places:
        if (key := id_key(page_id)) in seen:
            raise UserError(f"{place}: duplicate id '{page_id}', also at {seen[key]}; rename or remove one of them")
        seen[key] = place


def id_of(row: Row, place: str) -> str | None:
    value = row.get("id")
    if value is None or value == "":
        return None
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise UserError(f"{place}: the id {value!r} is neither text nor a whole number; put it in quotes")
    return str(value)


def text_of(row: Row, place: str, keys: tuple[str, ...] = TEXT_KEYS) -> str:
    value = next((row[key] for key in keys if key in row), None)
    if not isinstance(value, str):
        raise UserError(f"{place}: '{keys[0]}' is missing or not text; give it in quotes (\"\" for a blank page)")
    return value.removeprefix("\ufeff")


def metadata_of(row: Row) -> Row:
    def is_plain(value: object) -> bool:
        return math.isfinite(value) if isinstance(value, int | float) else isinstance(value, str) and len(value) <= 200

    return {key: value for key, value in row.items() if key not in _NOT_METADATA and is_plain(value)}


def clean_label(text: str) -> str:
    """Normalise line ends and decomposed kana. Full NFC is not used, because it would rewrite the kanji of names."""
    return _SPLIT_KANA.sub(lambda kana: unicodedata.normalize("NFC", kana[0]), text.replace("\r\n", "\n"))
