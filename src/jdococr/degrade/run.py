"""`jdococr degrade`: one benchmark that holds every page at every strength, which a report then sets side by side."""

import math
import random
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from jdococr.degrade.settings import DegradeConfig
from jdococr.errors import UserError, require_choice, require_extra
from jdococr.pages.images import grey_if_it_is, read_image
from jdococr.pages.page import Page
from jdococr.pages.sets import open_page_set
from jdococr.runtime.bulk import ERRORS, Failures, each
from jdococr.runtime.files import Row, atomic_file, digest, write_rows
from jdococr.runtime.host import cores
from jdococr.runtime.outputs import JobRecord
from jdococr.runtime.progress import progress

# Under this name `train` knows the pages for a benchmark.
SPLIT = "test"
_STRONGEST = 4
# A4 at 150 dpi. A finer scan is brought down to it first, or the same strength would hardly touch it.
_PIXELS = 2_175_000


def degrade(config: DegradeConfig) -> Path:
    """Make the copies that are not there yet, and return the new benchmark's folder."""
    require_extra("synth", "cv2", "jdococr degrade")
    from jdococr.synth.noise.copies import DEFECTS

    for defect in config.defects:
        require_choice("defects", defect, list(DEFECTS))
    config.benchmark.check("benchmark")
    benchmark = open_page_set(config.benchmark, "test")
    if not (pages := [page for page in benchmark.pages if page.image]):
        raise UserError(f"{config.benchmark.path}: no page has its image; for VJRODa, first run eval with fetch=true")
    strengths, failures = sorted(set(config.strengths)), Failures()
    settings = {"benchmark": digest([(page.id, page.frame, page.text) for page in pages])[:16], "seed": config.seed}
    record = JobRecord("degrade", f"{benchmark.name}-degraded", settings | {"defects": sorted(config.defects)})
    folder = record.folder(config)

    def copy(numbered: tuple[int, Page]) -> list[Row]:
        number, page = numbered
        names = {strength: f"images/{number:06}-{strength}.png" for strength in strengths}
        if waiting := [strength for strength in strengths if not (folder / SPLIT / names[strength]).exists()]:
            image = grey_if_it_is(read_image(page))
            for strength in waiting:
                with atomic_file(folder / SPLIT / names[strength], sync=False) as file:
                    damaged = degraded(image, strength, config.defects, random.Random(f"{config.seed}/{page.id}"))
                    damaged.save(file, "PNG", compress_level=1)
        # The copies of a page are one document, so that an interval does not count them as independent.
        metadata = {"text": page.text, **page.metadata, "document": page.document}
        return [{"file_name": name, "id": f"{page.id}@{s}", **metadata, "degradation": s} for s, name in names.items()]

    with record.resume(folder, (SPLIT, ERRORS)):
        rows: list[Row] = []
        with progress("degrading", len(pages)) as bar:
            for (_, page), outcome in each(copy, enumerate(pages), cores()):
                if isinstance(outcome, UserError):
                    failures.add(page.id, outcome)
                else:
                    rows += outcome
                bar.update()
        write_rows(folder / SPLIT / "metadata.jsonl", sorted(rows, key=lambda row: row["file_name"]))
        absent = len(benchmark.pages) - len(pages)
        print(
            f"{len(rows):,} pages are in {folder}{f', without {absent:,} that have no image' * bool(absent)}. "
            f"Score a model on benchmark.path={folder}, and its report has the CER at each degradation."
        )
        failures.settle(folder, len(pages) - len(failures.rows))
    return folder


def degraded(image: Image.Image, strength: int, defects: Sequence[str], rng: random.Random) -> Image.Image:
    from jdococr.synth.noise.copies import with_defects

    if not strength:
        return image
    scale = min(1, math.sqrt(_PIXELS / (image.width * image.height)))
    pixels = np.asarray(image.resize((round(image.width * scale), round(image.height * scale)), reducing_gap=3))
    strengths = dict.fromkeys(defects, strength / _STRONGEST)
    damaged = with_defects(pixels if pixels.ndim == 2 else np.ascontiguousarray(pixels[..., ::-1]), strengths, rng)
    return Image.fromarray(damaged if damaged.ndim == 2 else damaged[..., ::-1])
