"""Reading annotation files as pages."""

import json
import logging
from collections.abc import Sequence
from pathlib import PurePosixPath
from xml.etree import ElementTree

from jdococr.errors import UserError, and_more, first_line
from jdococr.pages.folders import Folder
from jdococr.pages.ndl.files import JSON, NDLOCR, AnnotationFile
from jdococr.pages.ndl.label import label_scan
from jdococr.pages.ndl.part1 import read_json_scan, read_voc_scan
from jdococr.pages.ndl.part2 import read_book
from jdococr.pages.ndl.scan import UNREADABLE, Scan
from jdococr.pages.page import Page, clean_label
from jdococr.runtime.progress import progress
from jdococr.runtime.text import read_text

log = logging.getLogger(__name__)


def read_ndl(files: Sequence[AnnotationFile], with_images: bool) -> list[Page]:
    """Read the files' pages. Those whose body is not fully transcribed are left out, and counted in a message."""
    pages, incomplete = [], []
    folders = {file.images: Folder(file.images) for file in files if with_images and file.images.is_dir()}
    with progress("reading labels", len(files), unit="files", delay_s=2) as bar:
        for file in files:
            for scan in _scans(file):
                if scan.is_incomplete:
                    incomplete.append(scan.id)
                else:
                    pages.append(_page(scan, file, folders.get(file.images)))
            bar.update()
    if incomplete:
        reason = "pages of NDL's part 2 are left out, because they show text that was not transcribed"
        log.warning("%d %s: %s", len(incomplete), reason, and_more(incomplete))
    if with_images and pages and not any(page.image for page in pages):
        raise UserError(f"{files[0].images}: the scans of NDL's pdmocrdataset are not there; unpack the whole archive")
    return pages


def _scans(file: AnnotationFile) -> list[Scan]:
    text = read_text(file.path).lstrip()
    try:
        if file.form == JSON:
            return [read_json_scan(json.loads(text), file.path.stem)]
        # ElementTree loads neither external entities nor external DTDs, and it follows no XInclude.
        root = ElementTree.fromstring(text)
        return read_book(root, file.book) if file.form == NDLOCR else [read_voc_scan(root, file.path.stem)]
    except (ElementTree.ParseError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else first_line(error)
        raise UserError(
            f"{file.path}: this is damaged, or is not NDL's {file.form} ({cause}); unpack it again"
        ) from None


def _page(scan: Scan, file: AnnotationFile, images: Folder | None) -> Page:
    label = label_scan(scan)
    metadata = {
        "document": f"ndl_{file.book}",
        "is_vertical": label.is_vertical,
        "is_one_column": label.is_one_column,
        "part": 2 if file.form == NDLOCR else 1,
        "decade": file.decade,
        "illegible": label.text.count(UNREADABLE),
        "unlabelled_regions": scan.unlabelled,
    }
    image = images.find(PurePosixPath(scan.image_name)) if images else None
    return Page(scan.id, clean_label(label.text), str(file.path), image, metadata=metadata)
