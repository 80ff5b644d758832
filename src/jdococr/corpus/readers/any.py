"""Telling what kind of input a file is, and reading it into a document."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from jdococr.corpus.document import EXACT, GUESSED, MEASURED, Document
from jdococr.corpus.readers.azure import is_azure, read_azure
from jdococr.corpus.readers.measured import measure_columns
from jdococr.corpus.readers.ndlocr import read_ndlocr
from jdococr.corpus.readers.plain import read_plain
from jdococr.corpus.readers.yomitoku import is_yomitoku, read_yomitoku
from jdococr.errors import UserError, first_line
from jdococr.files import read_text
from jdococr.pages.layout.reader import read_sheet
from jdococr.pages.layout.sheet import Sheet
from jdococr.pages.pdf import Pdf

SUFFIXES = {".pdf", ".json", ".xml", ".txt"}
# A file is read whole.
MAX_FILE_BYTES = 2**30


def read_files(paths: Sequence[Path]) -> Document:
    """Several are the parts of one document, in order."""
    parts = list(map(_read, paths))
    if len({part.geometry for part in parts}) > 1:
        raise UserError(f"{paths[0].parent} has files of several kinds, which make no one document; keep one kind")
    sheets = [sheet for part in parts for sheet in part.sheets]
    if len(parts) > 1:
        sheets = [replace(sheet, number=number) for number, sheet in enumerate(sheets, 1)]
    return Document(sheets, parts[0].geometry)


def read_predictions(pages: Sequence[str | None]) -> Document:
    """None is a page that was not read."""
    sheets = read_plain([page or "" for page in pages])
    for sheet, page in zip(sheets, pages, strict=True):
        sheet.fault = "jdococr ocr has not read it" if page is None else None
    return Document(sheets, GUESSED)


def _read(path: Path) -> Document:
    suffix = path.suffix.lower()
    if suffix == ".pdf":
        pdf = Pdf(path, 72)
        return Document([read_sheet(pdf, number) for number in range(1, pdf.page_count() + 1)], EXACT)
    if suffix not in SUFFIXES:
        raise UserError(f"{path}: corpus takes PDFs and OCR output; read scans with jdococr ocr first")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{path}: the file is over {MAX_FILE_BYTES >> 30} GiB; split it")
    text = read_text(path)
    if suffix == ".txt":
        return read_predictions(text.removesuffix("\f").split("\f"))
    try:
        sheets = _measured(path, text)
    except (json.JSONDecodeError, ElementTree.ParseError) as error:
        raise UserError(f"{path}: this is damaged or cut short ({first_line(error)}); save it again") from None
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise UserError(
            f"{path}: a field is missing or odd ({first_line(error)}); save the whole result again"
        ) from None
    for sheet in sheets:
        sheet.items = [item for item in sheet.items if getattr(item, "text", True)]
        measure_columns(sheet)
    return Document(sheets, MEASURED)


def _measured(path: Path, text: str) -> list[Sheet]:
    if path.suffix.lower() == ".xml":
        if sheets := read_ndlocr(ElementTree.fromstring(text.lstrip())):
            return sheets
    elif is_azure(result := json.loads(text)):
        return read_azure(result)
    elif is_yomitoku(result):
        return read_yomitoku(result)
    raise UserError(f"{path}: this is not from Azure Document Intelligence, YomiToku or NDLOCR; remove it")
