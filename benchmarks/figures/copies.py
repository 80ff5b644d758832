"""Grouping: pairs of copies found among look-alikes, and the time for many crops."""

import io
import random
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from benchmarks.figures.classes import made_up_crops, real_crops
from jdococr.figures.duplicates import SIMILARITY, group
from jdococr.figures.grouping import leaders, with_neighbours
from jdococr.figures.hashing import perceptual_hash
from jdococr.figures.settings import DuplicateSettings, FiguresConfig
from jdococr.pages.figures import ARTIFACT


def copy_of(crop: Image.Image, rng: random.Random) -> Image.Image:
    """Cut a little differently, rescaled, perhaps blurred, on other paper, with new grain, and compressed again."""
    x0, y0, x1, y1 = (side * rng.uniform(0, 0.02) for side in crop.size * 2)
    scale = rng.uniform(0.5, 1.5)
    size = max(8, round(crop.width * scale)), max(8, round(crop.height * scale))
    copy = crop.convert("L").resize(size, Image.Resampling.BICUBIC, (x0, y0, crop.width - x1, crop.height - y1))
    copy = copy.filter(ImageFilter.GaussianBlur(rng.choice([0, 0, 0.6])))
    grain = np.random.default_rng(rng.getrandbits(32)).normal(0, rng.uniform(0, 8), size[::-1])
    pixels = np.asarray(copy) * rng.uniform(0.75, 1) + rng.uniform(0, 25) + grain
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(
        file := io.BytesIO(), "JPEG", quality=rng.randint(35, 90)
    )
    return Image.open(file)


def pairs_found(truth: Sequence[object], groups: Sequence[object]) -> tuple[int, int, int]:
    """Pairs that are right, pairs that were made, and pairs that there are."""
    right, made, real = (
        sum(count * (count - 1) // 2 for count in Counter(keys).values())
        for keys in (zip(truth, groups, strict=True), groups, truth)
    )
    return right, made, real


def grouped(originals: Sequence[Image.Image], seed: int, folder: Path) -> tuple[list[int], list[str]]:
    """Half of the originals get three more copies. Gives each crop's original and its group."""
    rng, figures = random.Random(seed), []
    truth = [number for number in range(len(originals)) for _ in range(1 + 3 * (number % 2))]
    rng.shuffle(truth)
    folder.mkdir(parents=True)
    for place, number in enumerate(truth):
        (copy := copy_of(originals[number], rng)).save(folder / f"{place}.png")
        figures.append(
            {"id": str(place), "digest": str(place), "crop": f"{place}.png", "phash": f"{perceptual_hash(copy):x}"}
        )
    group(figures, FiguresConfig(), folder)
    return truth, [figure["duplicate_group"] for figure in figures]


def among_look_alikes(data: Path, finder: str | None, folder: Path) -> Iterator[dict[str, str]]:
    """Made-up crops come from a few recipes, so many look alike. Tiny ones, often one glyph, are left out."""
    made_up = [crop for kind, crop in made_up_crops(400, 2, folder) if kind != ARTIFACT and min(crop.size) >= 48]
    for name, originals in (("made up", made_up), ("real", [crop for _, crop in real_crops(data)])):
        truth, groups = grouped(originals, 1, folder / name)
        right, made, real = pairs_found(truth, groups)
        precision, recall = f"{right / made:.3f} ({right}/{made})", f"{right / real:.3f} ({right}/{real})"
        yield {"crops": f"{len(truth):,} {name}", "precision": precision, "recall": recall}


def growth(data: Path, finder: str | None, folder: Path) -> Iterator[dict[str, str]]:
    """The grouping alone, on drawn hashes and vectors, a third of them one ornament's."""
    rng, distance = np.random.default_rng(0), DuplicateSettings().distance
    for count in (10_000, 100_000, 300_000):
        copies = rng.random(count) < 1 / 3
        bits = np.where(
            copies[:, None],
            (rng.random(64) < 0.5) ^ (rng.random((count, 64)) < 0.04),
            rng.random((count, 64)) < 0.5,
        )
        hashes = np.packbits(bits, axis=1).view(np.uint64)[:, 0].tolist()
        vectors = rng.normal(size=(count, 384)).astype(np.float32) + 4 * copies[:, None] * rng.normal(size=384)
        vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float16)
        started = time.perf_counter()
        near = with_neighbours(hashes, distance)
        groups = leaders(hashes, {place: vectors[place] for place in near}, distance, SIMILARITY)
        seconds, largest = time.perf_counter() - started, Counter(groups).most_common(1)[0][1]
        yield {"crops": f"{count:,}", "seconds": f"{seconds:.1f}", "largest group": f"{largest:,} of {copies.sum():,}"}
