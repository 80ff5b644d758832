"""What decoding at reduced size saves, against decoding in full for our own networks. No other tool is compared."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from benchmarks.figures.finding import labelled_pages
from jdococr.figures.extract import Extractor
from jdococr.figures.run import _extractor, figures
from jdococr.figures.settings import DuplicateSettings, FiguresConfig
from jdococr.pages.images import read_image, reduced
from jdococr.pages.page import Page
from jdococr.runtime.bundled import FINDER
from jdococr.runtime.host import cores

# A4 at 400 dpi.
_PIXELS = 15_500_000
_FORMATS = {"jpg": ({"quality": 90}, 5), "jp2": ({"quality_layers": [12], "irreversible": True}, 1)}


def _scans(data: Path, suffix: str, folder: Path) -> list[Path]:
    """The real pages enlarged, with the grain that enlarging lacks. Two in five have a figure or an initial."""
    options, repeats = _FORMATS[suffix]
    pages = sorted(page["image"] for held_out in (False, True) for page in labelled_pages(data, held_out))
    grain, files = np.random.default_rng(0).normal(0, 2.5, (6000, 6000, 1)).astype(np.int16), []
    folder.mkdir()
    for source in pages[:: 1 if repeats > 1 else 3]:
        image = Image.open(source).convert("RGB")
        size = [round(side * (_PIXELS / image.width / image.height) ** 0.5) for side in image.size]
        pixels = np.asarray(image.resize(size, Image.Resampling.BICUBIC)) + grain[: size[1], : size[0]]
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(
            first := folder / f"{source.stem}.{suffix}", **options
        )
        files += [first, *(first.with_stem(f"{first.stem}-{number}") for number in range(1, repeats))]
        for other in files[len(files) - repeats + 1 :]:
            other.hardlink_to(first)
    return files


def against_plain(data: Path, finder: str | None, folder: Path) -> Iterator[dict[str, str]]:
    extractor = Extractor(FiguresConfig(), Path(finder) if finder else FINDER)
    for suffix in _FORMATS:
        pages = [Page(file.stem, "", str(file), file) for file in _scans(data, suffix, folder / suffix)]
        once = pages[:: _FORMATS[suffix][1]]
        torch.set_num_threads(cores())
        Image.core.set_blocks_max(0)
        started, plain_decoding = time.perf_counter(), 0.0
        for page in once:
            image, seconds = _timed(read_image, page)
            plain_decoding += seconds
            extractor.crop_figures(image, image.size, extractor.detect(image))
        plain_s = time.perf_counter() - started
        config = FiguresConfig(str(folder / f"{suffix}-out"), paths=[str(folder / suffix)], finder=finder)
        config.duplicates = DuplicateSettings(False)
        ours = len(pages) / _timed(figures, config)[1]
        # What one worker does, step by step.
        torch.set_num_threads(1)
        _extractor(config, Path(finder) if finder else FINDER)
        started, small, whole = time.perf_counter(), 0.0, 0.0
        for page in once:
            image, seconds = _timed(reduced, page, extractor.detect.pixels)
            small += seconds
            if found := extractor.detect(image):
                top, seconds = _timed(extractor.decode_for_cropping, page, found)
                whole += seconds
                extractor.crop_figures(*top, found)
        worker_s, plain = time.perf_counter() - started, len(once) / plain_s
        yield {
            "scans": f"{len(pages)} {suffix}",
            "plain, pages/s": f"{plain:.2f}",
            "its decoding": f"{plain_decoding / plain_s:.0%}",
            "ours, pages/s": f"{ours:.2f}",
            "over our own plain path": f"{ours / plain:.1f}x",
            "decoding to detect": f"{small / worker_s:.0%}",
            "decoding to crop": f"{whole / worker_s:.0%}",
        }


def _timed(work, *arguments):
    started = time.perf_counter()
    return work(*arguments), time.perf_counter() - started
