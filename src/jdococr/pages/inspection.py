"""Checking the size and integrity of many images before a job starts."""

import math
import os
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from jdococr.pages.images import opened, square_size
from jdococr.pages.page import Page, TextInput
from jdococr.runtime.progress import progress

T = TypeVar("T")
# These formats are one compressed stream, so that a change anywhere shows in its length or its last bytes.
_END_MARKS = {"PNG": b"IEND", "JPEG": b"\xff\xd9", "JPEG2000": b"\xff\xd9"}
_END_BYTES = 4096
_PAGES_PER_TASK = 32


@dataclass(frozen=True, slots=True)
class ImageInfo:
    """An image's size with square pixels, before any EXIF rotation."""

    width: int
    height: int
    checksum: int


def inspect_images(pages: Sequence[Page], show_progress: bool = True, verify_s: float = math.inf) -> list[ImageInfo]:
    """Read each file's start and end, to find non-images and truncated files. Then decode for up to `verify_s`."""
    infos = list(_each(_read_header, pages, "measuring", show_progress))
    deadline = time.monotonic() + verify_s
    for _ in _each(_verify, pages, "checking", show_progress):
        if time.monotonic() > deadline:
            break
    return infos


def inspect_image(page: Page) -> ImageInfo:
    _verify(page)
    return _read_header(page)


def same_pages(pages: Sequence[Page], others: Sequence[Page]) -> list[tuple[Page, Page]]:
    """Pair each of `pages` with one of `others` that has exactly the same label and image file."""
    texts = {page.text for page in pages if page.text} & {other.text for other in others}

    def keyed(some: Sequence[Page]) -> Iterator[tuple[object, Page]]:
        return (((page.text, _read_header(page)), page) for page in some if page.text in texts and page.image)

    known = dict(keyed(others))
    return [(page, known[key]) for key, page in keyed(pages) if key in known]


def _read_header(page: Page) -> ImageInfo:
    if isinstance(page.image, TextInput):
        return ImageInfo(0, 0, zlib.crc32(page.image.text.encode(errors="replace")))
    with opened(page) as (image, file):
        end_mark, size = _END_MARKS.get(str(image.format)), file.seek(0, os.SEEK_END)
        file.seek(0)
        start = file.read(_END_BYTES if end_mark else size)
        file.seek(max(0, size - _END_BYTES))
        end = file.read()
        info = ImageInfo(*square_size(image), zlib.crc32(end, zlib.crc32(start, size % 2**32)))
    if end_mark and end_mark not in end:
        _verify(page)
    return info


def _verify(page: Page) -> None:
    """Check the whole image, with as little decoding as its format allows."""
    if isinstance(page.image, TextInput):
        return
    with opened(page) as (image, _):
        if image.format == "PNG":
            image.verify()
        else:
            image.draft(None, (1, 1))
            image.load()


def _each(inspect: Callable[[Page], T], pages: Sequence[Page], task: str, show_progress: bool) -> Iterator[T]:
    parts = [pages[start : start + _PAGES_PER_TASK] for start in range(0, len(pages), _PAGES_PER_TASK)]
    pool = ThreadPoolExecutor()
    try:
        with progress(task, len(pages), show=show_progress, delay_s=2) as bar:
            for done in pool.map(lambda part: [inspect(page) for page in part], parts):
                bar.update(len(done))
                yield from done
    finally:
        pool.shutdown(cancel_futures=True)
