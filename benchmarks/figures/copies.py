"""Grouping of duplicates: its precision and recall among similar crops, and its time for many crops."""

import io
import math
import random
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from benchmarks.figures.classes import real_crops, synthetic_crops
from jdococr.figures.duplicates import SIMILARITY, group
from jdococr.figures.grouping import first_in_group, with_neighbours
from jdococr.figures.hashing import perceptual_hash
from jdococr.figures.settings import DuplicateSettings, FiguresConfig
from jdococr.pages.figures import ARTIFACT


def copy_of(crop: Image.Image, rng: random.Random) -> Image.Image:
    """Simulate another scan: crop, rescale, perhaps blur, change the paper's tone, add noise and compress."""
    x0, y0, x1, y1 = (side * rng.uniform(0, 0.02) for side in crop.size * 2)
    scale = rng.uniform(0.5, 1.5)
    size = max(8, round(crop.width * scale)), max(8, round(crop.height * scale))
    copy = crop.convert("L").resize(size, Image.Resampling.BICUBIC, (x0, y0, crop.width - x1, crop.height - y1))
    copy = copy.filter(ImageFilter.GaussianBlur(rng.choice([0, 0, 0.6])))
    grain = np.random.default_rng(rng.getrandbits(32)).normal(0, rng.uniform(0, 8), size[::-1])
    pixels = np.asarray(copy) * rng.uniform(0.75, 1) + rng.uniform(0, 25) + grain
    file = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=rng.randint(35, 90))
    return Image.open(file)


def count_pairs(keys: Iterable[object]) -> int:
    """Count the pairs of items that have equal keys."""
    return sum(math.comb(count, 2) for count in Counter(keys).values())


def grouped(originals: Sequence[Image.Image], seed: int, folder: Path) -> tuple[list[int], list[str]]:
    """Make four copies of half of the originals and one of the rest. Return each copy's original and its group."""
    rng, figures = random.Random(seed), []
    truth = [number for number in range(len(originals)) for _ in range(1 + 3 * (number % 2))]
    rng.shuffle(truth)
    folder.mkdir(parents=True)
    for index, number in enumerate(truth):
        (copy := copy_of(originals[number], rng)).save(folder / f"{index}.png")
        phash = f"{perceptual_hash(copy):x}"
        figures.append({"id": str(index), "digest": str(index), "crop": f"{index}.png", "phash": phash})
    group(figures, FiguresConfig(), folder)
    return truth, [figure["duplicate_group"] for figure in figures]


def among_look_alikes(data: Path, finder: str | None, folder: Path) -> Iterator[dict[str, str]]:
    """Measure precision and recall. Many synthetic crops look alike. Tiny ones, often one glyph, are left out."""
    synthetic = [crop for kind, crop in synthetic_crops(400, 2, folder) if kind != ARTIFACT and min(crop.size) >= 48]
    for name, originals in (("made up", synthetic), ("real", [crop for _, crop in real_crops(data)])):
        truth, groups = grouped(originals, 1, folder / name)
        right, made, real = map(count_pairs, (zip(truth, groups, strict=True), groups, truth))
        precision, recall = f"{right / made:.3f} ({right}/{made})", f"{right / real:.3f} ({right}/{real})"
        yield {"crops": f"{len(truth):,} {name}", "precision": precision, "recall": recall}


def growth(data: Path, finder: str | None, folder: Path) -> Iterator[dict[str, str]]:
    """Time the grouping alone on random hashes and vectors, a third of which are copies of one ornament."""
    rng, distance = np.random.default_rng(0), DuplicateSettings().distance
    for count in (10_000, 100_000, 300_000):
        copies = rng.random(count) < 1 / 3
        noisy_ornament = (rng.random(64) < 0.5) ^ (rng.random((count, 64)) < 0.04)
        bits = np.where(copies[:, None], noisy_ornament, rng.random((count, 64)) < 0.5)
        hashes = np.packbits(bits, axis=1).view(np.uint64)[:, 0].tolist()
        vectors = rng.normal(size=(count, 384)).astype(np.float32) + 4 * copies[:, None] * rng.normal(size=384)
        vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float16)
        started = time.perf_counter()
        near = with_neighbours(hashes, distance)
        groups = first_in_group(hashes, {index: vectors[index] for index in near}, distance, SIMILARITY)
        seconds, largest = time.perf_counter() - started, Counter(groups).most_common(1)[0][1]
        yield {"crops": f"{count:,}", "seconds": f"{seconds:.1f}", "largest group": f"{largest:,} of {copies.sum():,}"}
