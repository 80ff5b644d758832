"""Opening PDFs and rendering their pages, through PDFium."""

import atexit
import ctypes
import math
import mmap
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import IO, Any, Literal

from PIL import Image

from jdococr.errors import Halt, UserError, first_line
from jdococr.runtime.bundled import bundled_font

# A larger page, such as a poster, is rendered at a lower dpi. No model uses this many pixels.
MAX_RENDERED_PIXELS = 25_000_000
_POINTS_PER_INCH = 72
_OBJECT = re.compile(rb"\d\s+\d+\s+obj\b")
# These hold only plain fonts. Given all system fonts, PDFium takes the first Japanese one by name, even a brush script.
_FONT_FOLDERS = (
    *(f"/usr/share/fonts/opentype/{name}" for name in ("ipafont-mincho", "ipafont-gothic", "noto")),
    "/System/Library/Fonts",
)
# PDFium is not thread-safe, even for different files.
_LOCK = threading.RLock()
_MAX_OPEN_FILES, _MAX_BOOKMARKS = 4, 20_000
_documents: dict[tuple[Path, int], Any] = {}
# PDFium holds pointers to these objects, so they must not be freed.
_keep_alive: list[object] = []


@dataclass(frozen=True, slots=True)
class Pdf:
    """A PDF file and the resolution at which to render it. Pages count from 1."""

    path: Path
    dpi: int

    def open(self, mode: Literal["rb"]) -> IO[bytes]:
        return self.path.open(mode)

    def __str__(self) -> str:
        return str(self.path)

    def page_count(self) -> int:
        with self._opened() as document:
            return len(document)

    def bookmarks(self) -> list[tuple[int, str]]:
        """Return the page number and the title of each bookmark."""
        with self._opened() as document:
            marks = ((mark.get_dest(), mark) for mark in islice(document.get_toc(), _MAX_BOOKMARKS))
            indices = ((destination.get_index(), mark) for destination, mark in marks if destination)
            return [(index + 1, mark.get_title()) for index, mark in indices if index is not None]

    def size(self, number: int) -> tuple[int, int]:
        """Return the page's size in pixels, as `render` draws it."""
        with self.page(number) as page:
            width, height = (math.ceil(side * self.scale(page)) for side in page.get_size())
            return width, height

    def render(self, number: int, max_pixels: int = MAX_RENDERED_PIXELS) -> Image.Image:
        with self.page(number) as page:
            bitmap = page.render(self.scale(page, max_pixels))
            image: Image.Image = bitmap.to_pil().convert("RGB")
            bitmap.close()
            return image

    def text_layer(self, number: int) -> str:
        """Return the page's text in the file's order, which may differ from the reading order."""
        with self.page(number) as page:
            return str(page.get_textpage().get_text_range())

    @contextmanager
    def page(self, number: int) -> Iterator[Any]:
        with self._opened() as document:
            page = document[number - 1]
            try:
                yield page
            finally:
                page.close()

    def scale(self, page: Any, max_pixels: int = MAX_RENDERED_PIXELS) -> float:
        """Return the number of pixels per point."""
        return min(self.dpi / _POINTS_PER_INCH, math.sqrt(max_pixels / math.prod(page.get_size())))

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        """Yield the open document. The latest few stay open, because opening takes time in proportion to the pages."""
        with _LOCK:
            pdfium, key = _library(), (self.path, self.path.stat().st_mtime_ns)
            try:
                document = _documents.pop(key, None) or self._load(pdfium)
                _documents[key] = document
                if len(_documents) > _MAX_OPEN_FILES:
                    _documents.pop(next(iter(_documents))).close()
                yield document
            except pdfium.PdfiumError as error:
                if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
                    raise UserError(f"{self}: the PDF is encrypted; save a copy without its password") from None
                raise UserError(f"{self}: the PDF is damaged ({first_line(error)}); replace it or remove it") from None

    def _load(self, pdfium: Any) -> Any:
        # PDFium would open a truncated file, and render its lost pages blank.
        with self.open("rb") as file:
            if b"%PDF-" not in file.read(1024):
                raise UserError(f"{self}: this is not a PDF; replace it or remove it")
            # Padding or a web page may follow the end. More objects there mean that it is an earlier version's end.
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                if (end := data.rfind(b"%%EOF")) < 0 or _OBJECT.search(data, end):
                    raise UserError(f"{self}: the PDF is cut short; copy or download it again")
        document = pdfium.PdfDocument(self.open("rb"), autoclose=True)
        document.init_forms()  # Without this, text that was typed into a form is not rendered.
        return document


@cache
def _library() -> Any:
    """Restart PDFium with our font in its search path. Otherwise Japanese with no embedded font would be blank."""
    import pypdfium2
    import pypdfium2.internal

    if any(pypdfium2.internal.bases.ObjectTracker.values()):
        raise Halt("this program has a PDF open in pypdfium2, which must restart with Japanese fonts; close it first")
    folders = [*map(os.fsencode, (*_FONT_FOLDERS, str(bundled_font().parent))), None]
    paths = ctypes.cast((ctypes.c_char_p * len(folders))(*folders), ctypes.POINTER(ctypes.POINTER(ctypes.c_char)))
    pypdfium2.raw.FPDF_DestroyLibrary()
    pypdfium2.raw.FPDF_InitLibraryWithConfig(pypdfium2.raw.FPDF_LIBRARY_CONFIG(version=2, m_pUserFontPaths=paths))
    _keep_alive.append(paths)
    atexit.register(_close_all)
    return pypdfium2


def _close_all() -> None:
    with _LOCK:
        while _documents:
            _documents.popitem()[1].close()
