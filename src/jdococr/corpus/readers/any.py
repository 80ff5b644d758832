"""Telling what kind of input a file is, and reading it into a document."""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from xml.etree import ElementTree

from jdococr.corpus.document import GUESSED, MEASURED, ParsedDocument
from jdococr.corpus.readers.azure import is_azure, read_azure
from jdococr.corpus.readers.measured import measure_columns
from jdococr.corpus.readers.ndlocr import read_ndlocr
from jdococr.corpus.readers.pdf import compact, read_pdf
from jdococr.corpus.readers.plain import read_plain
from jdococr.corpus.readers.scans import read_image_file, require_few_scans
from jdococr.corpus.readers.yomitoku import is_yomitoku, read_yomitoku
from jdococr.errors import UserError, first_line
from jdococr.layout.page import PageLayout
from jdococr.pages.folders import IMAGE_SUFFIXES
from jdococr.runtime.text import read_text

RESULT_SUFFIXES = {".json", ".xml", ".txt"}
SUFFIXES = {".pdf", *RESULT_SUFFIXES, *IMAGE_SUFFIXES}
# A file is read into memory at once, so its size is limited.
MAX_FILE_BYTES = 2**30


def read_files(paths: Sequence[Path]) -> ParsedDocument:
    """Read one file, or several that are the parts of one document, in order."""
    require_few_scans(paths[0].parent, sum(path.suffix.lower() in IMAGE_SUFFIXES for path in paths))
    parts = list(map(_read, paths))
    if len({part.geometry for part in parts}) > 1:
        raise UserError(f"{paths[0].parent} has files of several kinds, which make no one document; keep one kind")
    layouts = [layout for part in parts for layout in part.layouts]
    if len(parts) > 1:
        layouts = [replace(layout, number=number) for number, layout in enumerate(layouts, 1)]
    offsets = zip(parts, accumulate((len(part.layouts) for part in parts), initial=0), strict=False)
    bookmarks = [(offset + page, title) for part, offset in offsets for page, title in part.bookmarks]
    return ParsedDocument(layouts, parts[0].geometry, bookmarks=bookmarks)


def read_page_texts(pages: Sequence[str | None]) -> ParsedDocument:
    """Lay out the plain text of each page. None is a page that `ocr` has not read."""
    layouts = read_plain([page or "" for page in pages])
    for layout, page in zip(layouts, pages, strict=True):
        layout.error = "jdococr ocr has not read it" if page is None else None
    return ParsedDocument(layouts, GUESSED)


def _read(path: Path) -> ParsedDocument:
    suffix = path.suffix.lower()
    if suffix == ".pdf":
        return read_pdf(path)
    if suffix in IMAGE_SUFFIXES:
        document = read_image_file(path)
        return replace(document, layouts=list(map(compact, document.layouts)))
    if suffix not in SUFFIXES:
        raise UserError(f"{path}: corpus takes PDFs, scans and OCR output; remove it")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{path}: the file is over {MAX_FILE_BYTES >> 30} GiB; split it")
    text = read_text(path)
    if suffix == ".txt":
        return read_page_texts(text.removesuffix("\f").split("\f"))
    try:
        layouts = _read_ocr_result(path, text)
    except (json.JSONDecodeError, ElementTree.ParseError) as error:
        raise UserError(f"{path}: this is damaged or cut short ({first_line(error)}); save it again") from None
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise UserError(
            f"{path}: a field is missing or odd ({first_line(error)}); save the whole result again"
        ) from None
    for layout in layouts:
        layout.items = [item for item in layout.items if getattr(item, "text", True)]
        measure_columns(layout)
    return ParsedDocument(layouts, MEASURED)


def _read_ocr_result(path: Path, text: str) -> list[PageLayout]:
    if path.suffix.lower() == ".xml":
        if layouts := read_ndlocr(ElementTree.fromstring(text.lstrip())):
            return layouts
    elif is_azure(result := json.loads(text)):
        return read_azure(result)
    elif is_yomitoku(result):
        return read_yomitoku(result)
    raise UserError(f"{path}: this is not from Azure Document Intelligence, YomiToku or NDLOCR; remove it")
