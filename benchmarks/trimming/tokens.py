"""The share of the prompt tokens that trimming leaves, and the time that it takes."""

import shutil
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch

from benchmarks.shapes import published_encoder
from benchmarks.trimming.generated import generate
from jdococr.models.encoder import Encoder
from jdococr.models.load import load_encoder
from jdococr.models.settings import ModelSettings
from jdococr.models.spec import resolve
from jdococr.ocr.settings import OcrConfig
from jdococr.pages.images import read_image
from jdococr.pages.inputs import examine_all, find_files
from jdococr.pages.page import Page
from jdococr.pages.trimming.cuts import Cuts

_PUBLISHED = {
    "Qwen3-VL": "Qwen3-VL-8B-Instruct",
    "Qwen2.5-VL": "Qwen2.5-VL-7B-Instruct",
    "InternVL3.5": "InternVL3_5-8B-HF",
}
_TUNED_ON = ("pages", "labelled_scans", "labelled_scans/kokumin", "labelled_scans/ndl")
_UNSEEN = ("scans_more", "figures/ndl", "figures/french_16c", "pdfs_more")
_PAGES_PER_PDF = 3


def saved(data: Path | None, count: int | None, folder: Path) -> Iterator[dict[str, str]]:
    """Measure each family at its default resolution, on one core. `count` is the number of generated pages."""
    torch.set_num_threads(1)
    generated = generate(data, "synthjdoc", count or 800, folder) / "images"
    assert data
    encoders = _encoders(data, folder)
    for name, path in {"synthjdoc": generated, **{name: data / name for name in (*_TUNED_ON, *_UNSEEN)}}.items():
        pages = _pages(path)
        yield {"Set": name, "Pages": str(len(pages))} | _shares(pages, encoders) | _times(pages, encoders["Qwen3-VL"])


def _encoders(data: Path, folder: Path) -> dict[str, Encoder]:
    encoders = {}
    for name, files in _PUBLISHED.items():
        for part in (files, "qwen-bpe"):
            shutil.copytree(data / "models" / part, folder / files, copy_function=shutil.copyfile, dirs_exist_ok=True)
        encoders[name] = load_encoder(resolve(ModelSettings(path=str(folder / files))))
    return encoders | {
        "SmolVLM": load_encoder(resolve(ModelSettings("smolvlm"))),
        "Gemma 3": published_encoder("gemma3"),
    }


def _pages(path: Path) -> list[Page]:
    return [
        document.page(page_id, number, OcrConfig.dpi)
        for document in examine_all(list(find_files([str(path)])), [])
        for number, page_id in enumerate(document.page_ids[:_PAGES_PER_PDF], 1)
    ]


def _shares(pages: Sequence[Page], encoders: dict[str, Encoder]) -> dict[str, str]:
    """Return the share of tokens that trimming leaves, over the whole prompts of all pages, including their text."""
    plain, trimmed = dict.fromkeys(encoders, 0), dict.fromkeys(encoders, 0)
    for image in map(read_image, pages):
        for name, encoder in encoders.items():
            for sums, size in ((plain, image.size), (trimmed, encoder.trimmer(image).size)):
                sums[name] += encoder.prompt_tokens(encoder.family.image_work(encoder.config, encoder.processor, *size))
    return {name: f"{trimmed[name] / plain[name]:.3f}" for name in encoders}


def _times(pages: Sequence[Page], encoder: Encoder) -> dict[str, str]:
    """Time decoding, scaling and trimming. The preflight before training runs all three."""
    trimmer, seconds = encoder.trimmer, dict.fromkeys(("Decode ms", "Scale ms", "Trim ms"), 0.0)
    for page in pages:
        started = time.perf_counter()
        image, decoded = read_image(page), time.perf_counter()
        small, scaled = trimmer.scaled(image), time.perf_counter()
        cuts = Cuts.find(small)
        cuts.picture(trimmer.size_for(cuts, image.size) or small.size)
        durations = decoded - started, scaled - decoded, time.perf_counter() - scaled
        for name, duration in zip(seconds, durations, strict=True):
            seconds[name] += duration
    return {name: f"{1000 * total / len(pages):.1f}" for name, total in seconds.items()}
