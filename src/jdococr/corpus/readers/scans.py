"""Reading scans, and the pages of a PDF that have no usable text, with the built-in reader."""

from dataclasses import replace
from pathlib import Path

from jdococr.corpus.document import EXACT, ParsedDocument
from jdococr.errors import UserError
from jdococr.layout.page import PageLayout
from jdococr.pages.images import frame_count, picture_at, read_image
from jdococr.pages.page import Page

# A document is the unit that `corpus` resumes, and `ocr` resumes page by page.
MAX_SCANNED_PAGES = 500
NO_TEXT, DOUBTFUL = "the built-in reader found no text in it", "the built-in reader is unsure of its text"


def read_image_file(path: Path) -> ParsedDocument:
    page = picture_at(path)
    require_few_scans(path, count := frame_count(page))
    return ParsedDocument([read_scan(replace(page, frame=number), number) for number in range(1, count + 1)], EXACT)


def require_few_scans(source: Path, count: int) -> None:
    if count > MAX_SCANNED_PAGES:
        raise UserError(
            f"{source}: {count:,} pages are scans, and corpus reads up to {MAX_SCANNED_PAGES} of one document; "
            "read it with jdococr ocr, which resumes page by page, and give corpus that folder"
        )


def read_scan(page: Page, number: int) -> PageLayout:
    from jdococr.reader.page import DOUBTFUL_BELOW, read_page  # Most PDFs do not need it, and it is slow to import.

    reading = read_page(read_image(page), number=number)
    error = NO_TEXT if not reading.layout.items else DOUBTFUL if (reading.confidence or 0) < DOUBTFUL_BELOW else None
    return replace(reading.layout, error=error, is_scanned=True)
