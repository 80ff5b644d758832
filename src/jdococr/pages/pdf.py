"""PDF pages as images, through PDFium."""

import atexit
import ctypes
import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any, Literal

from PIL import Image

from jdococr.errors import Halt, UserError, first_line
from jdococr.runtime.bundled import bundled_font

# A poster is drawn smaller than its dpi says. No model keeps as many pixels.
MAX_RENDERED_PIXELS = 25_000_000
_POINTS_PER_INCH = 72
# Only plain faces. Given every font of the machine, PDFium sets Japanese in the first by name, even a brush script.
_FONT_FOLDERS = (
    *(f"/usr/share/fonts/opentype/{name}" for name in ("ipafont-mincho", "ipafont-gothic", "noto")),
    "/System/Library/Fonts",
)
# PDFium must not be entered from two threads, even for different files.
_ONE_AT_A_TIME = threading.RLock()
_KEPT_OPEN = 4
_documents: dict[tuple[Path, int], Any] = {}
# What PDFium holds a pointer to.
_kept: list[object] = []


@dataclass(frozen=True, slots=True)
class Pdf:
    """A PDF as the source of pages' images. Pages count from 1."""

    path: Path
    dpi: int

    def open(self, mode: Literal["rb"]) -> IO[bytes]:
        return self.path.open(mode)

    def __str__(self) -> str:
        return str(self.path)

    def page_count(self) -> int:
        with self._opened() as document:
            return len(document)

    def size(self, number: int) -> tuple[int, int]:
        """In pixels, as `render` draws it."""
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
        """In the file's own order, which need not be the reading order."""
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
        """Pixels to a point."""
        return min(self.dpi / _POINTS_PER_INCH, math.sqrt(max_pixels / math.prod(page.get_size())))

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        """A file stays open from page to page, because opening it costs as much as it has pages."""
        with _ONE_AT_A_TIME:
            pdfium, key = _library(), (self.path, self.path.stat().st_mtime_ns)
            try:
                document = _documents.pop(key, None) or self._load(pdfium)
                _documents[key] = document
                if len(_documents) > _KEPT_OPEN:
                    _documents.pop(next(iter(_documents))).close()
                yield document
            except pdfium.PdfiumError as error:
                if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
                    raise UserError(f"{self}: the PDF is encrypted; save a copy without its password") from None
                raise UserError(f"{self}: the PDF is damaged ({first_line(error)}); replace it or remove it") from None

    def _load(self, pdfium: Any) -> Any:
        # PDFium would open what is left of a cut file, and draw its lost pages blank.
        with self.open("rb") as file:
            if b"%PDF-" not in file.read(1024):
                raise UserError(f"{self}: this is not a PDF; replace it or remove it")
            file.seek(max(0, file.seek(0, os.SEEK_END) - 2**16))
            if b"%%EOF" not in file.read().rstrip(b"\0\t\n\r ")[-1024:]:
                raise UserError(f"{self}: the PDF is cut short; copy or download it again")
        document = pdfium.PdfDocument(self.open("rb"), autoclose=True)
        document.init_forms()  # or what was typed into a form is not drawn
        return document


@cache
def _library() -> Any:
    """PDFium, started again with our font in its path: Japanese that embeds no font would otherwise be blank."""
    import pypdfium2
    import pypdfium2.internal

    if any(pypdfium2.internal.bases.ObjectTracker.values()):
        raise Halt(
            "this program has a PDF open in pypdfium2, which must start again with Japanese fonts; close it first"
        )
    folders = [*map(os.fsencode, (*_FONT_FOLDERS, str(bundled_font().parent))), None]
    paths = ctypes.cast((ctypes.c_char_p * len(folders))(*folders), ctypes.POINTER(ctypes.POINTER(ctypes.c_char)))
    pypdfium2.raw.FPDF_DestroyLibrary()
    pypdfium2.raw.FPDF_InitLibraryWithConfig(pypdfium2.raw.FPDF_LIBRARY_CONFIG(version=2, m_pUserFontPaths=paths))
    _kept.append(paths)
    atexit.register(_close_all)
    return pypdfium2


def _close_all() -> None:
    with _ONE_AT_A_TIME:
        while _documents:
            _documents.popitem()[1].close()
