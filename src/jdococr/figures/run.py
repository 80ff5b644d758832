"""`jdococr figures`: pages are searched in workers; then what was found is grouped, captioned and published."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

from PIL import Image

from jdococr.errors import UserError
from jdococr.figures.captions import CAPTIONS, Captioner, attach_captions
from jdococr.figures.duplicates import EMBEDDINGS, group
from jdococr.figures.publish import GALLERY, PARQUET, publish
from jdococr.figures.settings import FiguresConfig
from jdococr.figures.texts import PageTexts, read_given
from jdococr.ledger import LEDGER, Ledger
from jdococr.pages.documents import DOCUMENTS, find_files
from jdococr.pages.figures import FIGURES
from jdococr.pages.page import Page
from jdococr.runtime.bulk import ERRORS, Failures
from jdococr.runtime.bundled import FINDER
from jdococr.runtime.files import Row
from jdococr.runtime.outputs import JobRecord
from jdococr.runtime.workers.pool import WorkerPool
from jdococr.runtime.workers.process import WorkerNeeds

CROPS = "crops"
# Of 16 MB.
_KEPT_BLOCKS = 12
_PRODUCTS = (FIGURES, CROPS, GALLERY, PARQUET, ERRORS, LEDGER, DOCUMENTS, EMBEDDINGS, CAPTIONS)
# Decoding is the larger part, so our own detector runs beside it on each core. One from the hub takes a GPU.
_OWN, _HUB = WorkerNeeds(memory_bytes=1_500_000_000, timeout_s=300), WorkerNeeds(timeout_s=900, at_once=4, device=True)


def figures(config: FiguresConfig) -> Path:
    """Search the pages that are new or have changed, and return the output folder."""
    if not config.paths:
        raise UserError("no scans were named; give files or folders, as in jdococr figures scans/")
    files, given = find_files(config.paths), read_given(config.texts)
    weights = Path(config.finder).expanduser().absolute() if config.finder else FINDER
    captioner = Captioner(config) if config.captions.url else None
    settings: Row = {"weights": _checksum(weights), "detector": asdict(config.detector)}
    settings |= {"dpi": config.dpi, "image_format": config.image_format}
    record = JobRecord("figures", f"{Path(config.paths[0]).absolute().stem}-figures", settings)
    record = record.for_inputs(config, config.paths)
    folder, failures = record.folder(config), Failures()
    # The folder may lie among the scans, and its crops are not pages.
    files = {file: root for file, root in files.items() if not file.is_relative_to(folder.absolute() / CROPS)}
    with record.resume(folder, _PRODUCTS):
        ledger = Ledger(folder, files)
        texts = PageTexts(given, ledger.documents)
        found = list(_search(ledger, config, weights, failures))
        try:
            group(found, config, folder)
            if captioner:
                captioner.caption(found, texts, folder, failures)
        finally:  # a server that stops must not hold back the figures
            if all("duplicate_group" in figure for figure in found):
                attach_captions(found, config.min_confidence, folder)
                publish(found, config.min_confidence, folder, config.parquet)
        print(_summary(found, folder))
        failures.settle(folder, ledger.done)
    return folder


def _search(ledger: Ledger, config: FiguresConfig, weights: Path, failures: Failures) -> Iterator[Row]:
    """Every figure in the folder, from this run or an earlier one."""
    suffix = config.image_format.replace("jpeg", "jpg")
    with WorkerPool(partial(_extractor, config, weights), config, _HUB if config.detector.path else _OWN) as workers:
        for page, extracted in ledger.work("searching", workers, workers.capacity + 2, config.dpi, failures):
            named = [(f"{page.id}-{number}", metadata, data) for number, (metadata, data) in enumerate(extracted, 1)]
            own = [{"id": name, "crop": f"{CROPS}/{name}.{suffix}", **metadata} for name, metadata, _ in named]
            ledger.add(page.id, {"figures": own}, {f"{CROPS}/{name}.{suffix}": data for name, _, data in named})
    for document, page_id, row in ledger.rows():
        yield from ({"page": page_id, "book": document.book, "source": document.path, **one} for one in row["figures"])


def _extractor(config: FiguresConfig, weights: Path) -> Callable[[Page], list[tuple[Row, bytes]]]:
    from jdococr.figures.extract import Extractor  # only workers wait for torch

    # Pillow then keeps a page's memory for the next, where getting it afresh costs a third as much as decoding.
    Image.core.set_blocks_max(_KEPT_BLOCKS)
    return Extractor(config, weights)


def _checksum(weights: Path) -> str:
    if not (files := [weights / f"{name}.safetensors" for name in ("detector", "classifier")])[1].is_file():
        raise UserError(f"{weights} has no {files[1].name}; give finder= the model/ that jdococr finder wrote")
    return "-".join(f"{zlib.crc32(file.read_bytes()):08x}" for file in files)


def _summary(found: Sequence[Row], folder: Path) -> str:
    classes = ", ".join(f"{name} {count:,}" for name, count in Counter(one["class"] for one in found).most_common())
    pages, groups = (len({one[key] for one in found}) for key in ("page", "duplicate_group"))
    return (
        f"{len(found):,} figures on {pages:,} pages, {groups:,} without their copies{f' ({classes})' * bool(found)}. "
        f"Browse them in {folder / GALLERY}."
    )
