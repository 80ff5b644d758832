"""`jdococr eval`: a model reads a benchmark, and the result is scored."""

import logging
from dataclasses import asdict
from pathlib import Path

from jdococr.errors import UserError, and_more
from jdococr.eval.settings import EvalConfig
from jdococr.files import Row, append_rows, digest, read_log, write_rows
from jdococr.models.encoder import Encoder
from jdococr.models.load import load_encoder, skeleton
from jdococr.models.machine import Machine
from jdococr.models.spec import resolve
from jdococr.ocr.engine import Engine, require_room
from jdococr.outputs import Record
from jdococr.pages.inspection import inspect_images
from jdococr.pages.page import Page, id_key
from jdococr.pages.sets import PageSet, open_page_set
from jdococr.progress import progress
from jdococr.score.scores import PREDICTIONS, SCORES, save_scores, score_predictions

# The benchmark and local weights are known by their contents, so both may move.
_FREE = ("benchmark.path", "benchmark.name", "model.path", "model.attention", "engine.batch_size")
log = logging.getLogger(__name__)


def evaluate(config: EvalConfig) -> Path:
    """Read the pages that have no prediction yet, score all, and return the run's folder."""
    machine = Machine.here()
    config.benchmark.check("benchmark")
    local = None if config.benchmark.on_hub else open_page_set(config.benchmark, "test")
    spec = resolve(config.model)
    require_room(spec.base_name, spec.parameters or 0, machine, config.engine)
    encoder = load_encoder(spec)
    require_room(spec.base_name, skeleton(encoder).num_parameters(), machine, config.engine)
    benchmark = local or open_page_set(config.benchmark, "test")
    pages = _available(benchmark)
    checksums = _checksums(pages, encoder)

    record = _record(config, encoder, benchmark, machine)
    folder = record.folder(config)
    with record.resume(folder, (PREDICTIONS, SCORES)):
        rows = _still_valid(read_log(folder / PREDICTIONS), checksums)
        done = {id_key(row["id"]) for row in rows}
        waiting = sorted((page for page in pages if id_key(page.id) not in done), key=lambda page: -len(page.text))
        if waiting:
            engine = Engine(encoder, config.decode, config.engine, machine, config.seed)
            (folder / SCORES).unlink(missing_ok=True)
            write_rows(folder / PREDICTIONS, rows)
            with progress("reading", len(pages), len(rows)) as bar:
                for readings in engine.read(waiting):
                    new = [
                        {"id": r.page.id, "pred": r.text, "finish": r.finish, "image_crc": checksums[id_key(r.page.id)]}
                        for r in readings
                    ]
                    append_rows(folder / PREDICTIONS, new)
                    rows += new
                    bar.update(len(new))
        places = {id_key(page.id): place for place, page in enumerate(pages)}
        write_rows(folder / PREDICTIONS, sorted(rows, key=lambda row: places[id_key(row["id"])]))
        system = {"model": spec.base_name, "trained_on": spec.trained_on, "decode": record.settings["decode"]}
        save_scores(folder, score_predictions(rows, benchmark), system)
    return folder


def _available(benchmark: PageSet) -> list[Page]:
    pages = [page for page in benchmark.pages if page.image]
    absent = [page for page in benchmark.pages if not page.image]
    if not pages:
        raise UserError(
            f"{absent[0].place}: no page of {benchmark.name} has its image; "
            f"put each beside that file or in images/, named after its id, such as {absent[0].id}.png"
        )
    if absent:
        log.warning("These pages have no image, and are left out as unavailable: %s", and_more([p.id for p in absent]))
    return pages


def _checksums(pages: list[Page], encoder: Encoder) -> dict[str, int]:
    """Also proves, before the weights load, that the model can take every image."""
    checksums = {}
    for page, info in zip(pages, inspect_images(pages), strict=True):
        encoder.image_work(page, info)
        checksums[id_key(page.id)] = info.checksum
    return checksums


def _still_valid(rows: list[Row], checksums: dict[str, int]) -> list[Row]:
    """A page whose image has been replaced is read again."""
    return [row for row in rows if row.get("image_crc", -1) == checksums.get(id_key(row["id"]))]


def _record(config: EvalConfig, encoder: Encoder, benchmark: PageSet, machine: Machine) -> Record:
    spec = encoder.spec
    contents = digest(sorted((id_key(page.id), page.frame or 0, page.text) for page in benchmark.pages))[:16]
    penalty = config.decode.repetition_penalty or spec.repetition_penalty
    settings = {
        "model": spec.record(),
        "benchmark": asdict(config.benchmark) | {"name": benchmark.name, "contents": contents},
        "decode": asdict(config.decode) | {"repetition_penalty": penalty},
        "engine": asdict(config.engine) | {"precision": machine.precision(config.engine.precision)},
        "seed": config.seed if spec.path is None else None,
    }
    return Record("eval", f"{spec.short_name}-on-{benchmark.name}", settings, _FREE)
