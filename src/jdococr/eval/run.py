"""`jdococr eval`: a model reads a benchmark, and the result is scored."""

import logging
import time
from dataclasses import asdict
from pathlib import Path

from jdococr.errors import UserError, and_more
from jdococr.eval.pairs import write_pairs
from jdococr.eval.settings import EvalConfig
from jdococr.inference.system import FREE, System, system_for
from jdococr.metrics.scores import PAGES, REFERENCES, SCORES, save_scores, score_predictions
from jdococr.metrics.tracking import log_scores
from jdococr.pages.inspection import inspect_images
from jdococr.pages.page import Page, id_key
from jdococr.pages.pairs import PAIRS
from jdococr.pages.predictions import ERROR, PREDICTIONS
from jdococr.pages.sets import VJRODA, PageSet, open_page_set
from jdococr.runtime.bulk import ERRORS, Failures
from jdococr.runtime.files import Row, append_rows, digest, read_json, read_log, write_rows
from jdococr.runtime.outputs import JobRecord
from jdococr.runtime.progress import progress

# The benchmark is known by its contents, so it may move.
_FREE = ("benchmark.path", "benchmark.name", *FREE)
log = logging.getLogger(__name__)


def evaluate(config: EvalConfig) -> Path:
    """Read the pages that have no prediction yet, score all, and return the run's folder."""
    config.benchmark.check("benchmark")
    # The cheap checks come first: a hub set is downloaded only for a model that is known to load.
    local = None if config.benchmark.on_hub and not config.fetch else _local(config)
    system = system_for(config)
    benchmark = local or open_page_set(config.benchmark, "test")
    if config.pairs and benchmark.is_benchmark:
        raise UserError(
            f"{benchmark.source.path} is a benchmark, and pairs from it would train on it; "
            "add benchmark.split=train, or give other pages"
        )
    pages = _available(benchmark)
    checksums = _checksums(pages, system)

    record = _record(config, system, benchmark)
    folder = record.folder(config)
    with record.resume(folder, (PREDICTIONS, SCORES, PAGES, REFERENCES, PAIRS, ERRORS)):
        rows = _still_valid(read_log(folder / PREDICTIONS), checksums)
        done = {id_key(row["id"]) for row in rows}
        # Long pages go first, so that none is left to finish alone.
        waiting = sorted((page for page in pages if id_key(page.id) not in done), key=lambda page: -len(page.text))
        speed = read_json(folder / SCORES).get("pages_per_s") if (folder / SCORES).exists() else None
        if waiting:
            started = time.monotonic()
            (folder / SCORES).unlink(missing_ok=True)
            write_rows(folder / PREDICTIONS, rows)
            with progress("reading", len(pages), len(rows)) as bar:
                for row in system.read(waiting):
                    rows.append(row | {"image_crc": checksums[id_key(row["id"])]})
                    append_rows(folder / PREDICTIONS, rows[-1:])
                    bar.update()
            # Loading the model is counted, so the last few pages of a resumed run would tell nothing.
            speed = len(waiting) / (time.monotonic() - started) if 2 * len(waiting) >= len(pages) else speed
        places = {id_key(page.id): place for place, page in enumerate(pages)}
        write_rows(folder / PREDICTIONS, sorted(rows, key=lambda row: places[id_key(row["id"])]))
        scored = score_predictions(rows, benchmark, config.rule)
        save_scores(folder, scored, system.description, speed)
        if config.pairs:
            print(f"{write_pairs(folder / PAIRS, scored.pages, rows):,} pairs are in {folder / PAIRS}")
        log_scores(config.wandb, folder, scored)
        failures = Failures()
        for row in rows:
            if row["finish"] == ERROR:
                failures.add(row["id"], row["error"])
        failures.settle(folder, len(rows) - len(failures.rows))
    return folder


def _local(config: EvalConfig) -> PageSet:
    if config.fetch:
        from jdococr.eval.fetch import fetch_images

        listed = None if config.benchmark.on_hub else open_page_set(config.benchmark, "test")
        if not listed or listed.name != VJRODA:
            raise UserError("fetch=true is for VJRODa; set benchmark.path= to your copy of it, or leave fetch= out")
        fetch_images(Path(listed.pages[0].place.rpartition(":")[0]).parent, listed.pages, config.first_page)
    return open_page_set(config.benchmark, "test")


def _available(benchmark: PageSet) -> list[Page]:
    pages = [page for page in benchmark.pages if page.image]
    absent = [page for page in benchmark.pages if not page.image]
    if not pages:
        raise UserError(
            f"{absent[0].place}: no page of {benchmark.name} has its image; "
            f"put each beside that file or in images/, named after its id, such as {absent[0].id}.png"
            + (", or add fetch=true" if benchmark.name == VJRODA else "")
        )
    if absent:
        log.warning("These pages have no image, and are left out as unavailable: %s", and_more([p.id for p in absent]))
    return pages


def _checksums(pages: list[Page], system: System) -> dict[str, int]:
    """Also proves, before the weights load, that the model can take every image."""
    checksums = {}
    for page, info in zip(pages, inspect_images(pages), strict=True):
        system.require_takes(page, info)
        checksums[id_key(page.id)] = info.checksum
    return checksums


def _still_valid(rows: list[Row], checksums: dict[str, int]) -> list[Row]:
    """A page that failed, or whose image has been replaced, is read again."""
    return [r for r in rows if r["finish"] != ERROR and r.get("image_crc", -1) == checksums.get(id_key(r["id"]))]


def _record(config: EvalConfig, system: System, benchmark: PageSet) -> JobRecord:
    contents = digest(sorted((id_key(page.id), page.frame or 0, page.text) for page in benchmark.pages))[:16]
    pages = {"benchmark": asdict(config.benchmark) | {"name": benchmark.name, "contents": contents}}
    return JobRecord("eval", f"{system.name}-on-{benchmark.name}", system.settings | pages, _FREE)
