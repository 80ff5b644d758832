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
from jdococr.figures.classes import class_of
from jdococr.figures.duplicates import EMBEDDINGS, group
from jdococr.figures.publish import PARQUET, publish
from jdococr.figures.settings import FiguresConfig
from jdococr.figures.texts import PageTexts, read_given
from jdococr.pages.documents import DOCUMENTS
from jdococr.pages.figures import FIGURES
from jdococr.pages.inputs import find_files
from jdococr.pages.page import Page
from jdococr.pages.page_log import PAGE_LOG, PageLog, history
from jdococr.runtime.bulk import ERRORS, Failures
from jdococr.runtime.bundled import FINDER
from jdococr.runtime.corrections import OutputFiles
from jdococr.runtime.files import Row, fit_name, read_rows, readable_name, scan_log
from jdococr.runtime.html import INDEX
from jdococr.runtime.listing import Listing
from jdococr.runtime.outputs import JobRecord
from jdococr.runtime.resume import ResumeLog
from jdococr.runtime.workers.pool import WorkerPool
from jdococr.runtime.workers.process import WorkerNeeds

CROPS = "crops"
# Pillow may cache this many freed memory blocks, of 16 MB each.
_CACHED_BLOCKS = 12
_PRODUCTS = (FIGURES, CROPS, INDEX, PARQUET, ERRORS, PAGE_LOG, DOCUMENTS, EMBEDDINGS, CAPTIONS)
# Decoding a scan costs more than our detector, so each core does both. A detector from the hub takes a GPU.
_OURS, _HUB = WorkerNeeds(memory_bytes=1_500_000_000, timeout_s=300), WorkerNeeds(timeout_s=900, at_once=4, device=True)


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
    with record.resume(folder, _PRODUCTS):
        captions = ResumeLog(folder / CAPTIONS, "digest")
        listing = Listing(OutputFiles(folder), FIGURES, "crop", _history(folder, config.min_confidence))
        log = PageLog(listing, files, config.prune)
        texts = PageTexts(given, [document for document in log.inputs.known.values() if not document.error])
        found = list(_search(log, config, weights, failures))
        for figure in found:
            # The user's corrections decide which figures get a caption.
            figure["class"] = class_of(figure, config.min_confidence)
            figure["class"] = None if figure["crop"] in listing.deleted else listing.with_edits(figure).get("class")
        try:
            group(found, config, folder)
            if captioner:
                captioner.caption(found, texts, folder, captions, failures)
        finally:  # A caption server that stops must not hold back the figures.
            if all("duplicate_group" in figure for figure in found):
                attach_captions(found, captions)
                found = publish(found, config.min_confidence, listing, config.parquet)
        print(_summary(found, folder), *log.notes(), sep="\n")
        failures.raise_if_any(folder, log.done)
    return folder


def _search(log: PageLog, config: FiguresConfig, weights: Path, failures: Failures) -> Iterator[Row]:
    """Search the pages that are not done yet. Yield every figure in the folder, from this run or an earlier one."""
    suffix = config.image_format.replace("jpeg", "jpg")
    with WorkerPool(partial(_extractor, config, weights), config, _HUB if config.detector.path else _OURS) as workers:
        for page, extracted in log.run("searching", workers, workers.capacity + 2, config.dpi, failures):
            rows, crops = [], {}
            for number, (metadata, data) in enumerate(extracted, 1):
                crop = fit_name(f"{CROPS}/{page.id}", f"-{number}.{suffix}")
                rows.append({"id": f"{page.id}-{number}", "crop": crop, **metadata})
                crops[crop] = data
            log.add(page.id, {"figures": rows}, crops)
    for document, page_id, row in log.rows():
        origin = {"page": page_id, "book": readable_name(document.book), "source": readable_name(document.path)}
        yield from (origin | figure for figure in row["figures"])


def _history(folder: Path, min_confidence: float) -> Iterator[Row]:
    """Yield each logged figure with the class and caption that we gave it, as far as the logs can tell."""
    texts = {row["caption"]["text"] for _, row in scan_log(folder / CAPTIONS)}
    listed = {row.get("crop"): row.get("caption") for _, row in read_rows(folder / FIGURES)}
    for figure in (figure for entry in history(folder) for figure in entry["row"]["figures"]):
        caption = listed.get(figure["crop"])
        figure["caption"] = caption if isinstance(caption, dict) and caption.get("text") in texts else None
        yield figure | {"class": class_of(figure, min_confidence)}


def _extractor(config: FiguresConfig, weights: Path) -> Callable[[Page], list[tuple[Row, bytes]]]:
    from jdococr.figures.extract import Extractor  # Only workers need to import torch.

    # Pillow then reuses a page's memory for the next page. Allocating it again costs a third as much as decoding.
    Image.core.set_blocks_max(_CACHED_BLOCKS)
    return Extractor(config, weights)


def _checksum(weights: Path) -> str:
    if not (files := [weights / f"{name}.safetensors" for name in ("detector", "classifier")])[1].is_file():
        raise UserError(f"{weights} has no {files[1].name}; give finder= the model/ that jdococr finder wrote")
    return "-".join(f"{zlib.crc32(file.read_bytes()):08x}" for file in files)


def _summary(found: Sequence[Row], folder: Path) -> str:
    classes = ", ".join(f"{name} {count:,}" for name, count in Counter(one.get("class") for one in found).most_common())
    pages, groups = (len({one.get(key) for one in found}) for key in ("page", "duplicate_group"))
    return (
        f"{len(found):,} figures on {pages:,} pages, {groups:,} without their copies{f' ({classes})' * bool(found)}. "
        f"Browse them in {folder / INDEX}."
    )
