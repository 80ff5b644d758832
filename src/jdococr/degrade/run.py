"""`jdococr degrade`: a benchmark with a copy of every page at every strength of damage."""

import io
import math
import random
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from jdococr.degrade.copies import MAX_STRENGTH, SPLIT, Copies
from jdococr.degrade.settings import DegradeConfig
from jdococr.errors import UserError, require_choice, require_extra
from jdococr.pages.images import grey_if_it_is, read_image
from jdococr.pages.inputs import gone_note
from jdococr.pages.page import Page
from jdococr.pages.page_log import PAGE_LOG
from jdococr.pages.sets import open_page_set
from jdococr.runtime.bulk import ERRORS, Failures
from jdococr.runtime.files import digest
from jdococr.runtime.host import cores
from jdococr.runtime.outputs import JobRecord
from jdococr.runtime.progress import progress

# This is A4 at 150 dpi. A finer scan is first scaled down to it, or the same strength would hardly affect it.
_PIXELS = 2_175_000


def degrade(config: DegradeConfig) -> Path:
    """Make the copies that are missing or out of date, and return the new benchmark's folder."""
    require_extra("synth", "cv2", "jdococr degrade")
    from jdococr.synth.noise.defects import DEFECTS

    for defect in config.defects:
        require_choice("defects", defect, list(DEFECTS))
    config.benchmark.check("benchmark")
    benchmark = open_page_set(config.benchmark, "test")
    if not (pages := [page for page in benchmark.pages if page.image]):
        raise UserError(f"{config.benchmark.path}: no page has its image; for VJRODa, first run eval with fetch=true")
    # A named folder takes in corrected labels and returning images. A default name depends on them.
    identity = {"ids": digest([page.id for page in benchmark.pages])[:16]}
    if config.names_its_own_folder:
        identity = {"benchmark": digest([(page.id, page.frame, page.text) for page in pages])[:16]}
    settings = identity | {"seed": config.seed, "defects": sorted(config.defects)}
    record = JobRecord("degrade", f"{benchmark.name}-degraded", settings)
    folder, failures, strengths = record.folder(config), Failures(), sorted(set(config.strengths))
    with record.resume(folder, (SPLIT, ERRORS, PAGE_LOG)):
        copies = Copies(folder, pages, strengths)

        def make(page: Page) -> dict[str, bytes]:
            missing, made = copies.missing(page), {}
            image = grey_if_it_is(read_image(page)) if missing else Image.Image()
            for row in missing:
                damaged = degraded(image, row["degradation"], config.defects, random.Random(f"{config.seed}/{page.id}"))
                damaged.save(file := io.BytesIO(), "PNG", compress_level=1)
                made[row["file_name"]] = file.getvalue()
            return made

        readable = copies.update(pages, failures)
        for _, made in failures.run(make, readable, cores(), progress("degrading", len(readable))):
            for name, data in made.items():
                copies.writer.write_file(name, data)
        listed, gone = copies.publish(benchmark.pages, config.prune)
        absent = len(benchmark.pages) - len(pages) - len(gone)
        summary = (
            f"{listed:,} pages are in {folder}{f', without {absent:,} that have no image' * bool(absent)}. "
            f"Score a model on benchmark.path={folder}, and its report has the CER at each degradation."
        )
        print(summary, *gone_note(gone), *copies.writer.notes(), *copies.writer.files.notes(), sep="\n")
        failures.raise_if_any(folder, len(pages) - len(failures.rows))
    return folder


def degraded(image: Image.Image, strength: int, defects: Sequence[str], rng: random.Random) -> Image.Image:
    from jdococr.synth.noise.defects import with_defects

    if not strength:
        return image
    scale = min(1, math.sqrt(_PIXELS / (image.width * image.height)))
    pixels = np.asarray(image.resize((round(image.width * scale), round(image.height * scale)), reducing_gap=3))
    strengths = dict.fromkeys(defects, strength / MAX_STRENGTH)
    damaged = with_defects(pixels if pixels.ndim == 2 else np.ascontiguousarray(pixels[..., ::-1]), strengths, rng)
    return Image.fromarray(damaged if damaged.ndim == 2 else damaged[..., ::-1])
