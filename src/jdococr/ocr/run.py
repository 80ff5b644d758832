"""`jdococr ocr`: scans and PDFs become text."""

from collections import Counter
from pathlib import Path

from jdococr.errors import UserError
from jdococr.inference.system import FREE, system_for
from jdococr.models.settings import ModelSettings
from jdococr.ocr.results import PRODUCTS, PROOFREAD, Results
from jdococr.ocr.settings import OcrConfig
from jdococr.pages.documents import examine_all, find_files, known_documents, name_documents
from jdococr.pages.predictions import ERROR, LENGTH, LOOP, PREDICTIONS
from jdococr.runtime.bulk import Failures
from jdococr.runtime.files import Row, read_log
from jdococr.runtime.outputs import JobRecord
from jdococr.runtime.progress import progress


def read(*paths: str | Path, model: str | Path, out: str | Path | None = None) -> list[Row]:
    """The rows of `predictions.jsonl`, from a model's folder or hub id. `ocr` takes every other setting."""
    config = OcrConfig(str(out) if out else None, paths=list(map(str, paths)), model=ModelSettings(path=str(model)))
    return read_log(ocr(config) / PREDICTIONS)


def ocr(config: OcrConfig) -> Path:
    """Read the pages that have no row yet, and return the output folder."""
    if not config.paths:
        raise UserError("no scans were named; give files or folders, as in jdococr ocr scans/ model.path=runs/a/model")
    files = find_files(config.paths)
    system = system_for(config)
    settings = system.settings | {"dpi": config.dpi}
    record = JobRecord("ocr", f"{Path(config.paths[0]).absolute().stem}-by-{system.name}", settings, FREE)
    record = record.for_inputs(config, config.paths)
    folder = record.folder(config)
    with record.resume(folder, PRODUCTS):
        earlier = known_documents(folder)
        results = Results(folder, earlier, name_documents(examine_all(list(files), earlier), files, earlier))
        if results.left:
            pages = (document.page(page_id, number, config.dpi) for document, page_id, number in results.waiting())
            with progress("reading", results.pages, results.pages - results.left) as bar:
                for row in system.read(pages):
                    results.add(row)
                    bar.update()
        results.close(config.proofread)
        _report(folder, results)
    return folder


def _report(folder: Path, results: Results) -> None:
    counts, failures = Counter[str](), Failures()
    for row in results.rows():
        counts.update([row["finish"], "recovered" if row["recovery"] and row["finish"] != LOOP else ""])
        if row["finish"] == ERROR:
            failures.add(row["id"], row["error"])
    for name, error in results.unreachable.items():
        failures.add(name, error)
    done = results.pages - counts[ERROR]
    print(
        f"{done:,} pages are in {folder}: {counts['recovered']:,} were finished after a loop, {counts[LOOP]:,} were "
        f"cut at one and {counts[LENGTH]:,} met the token limit. {folder / PROOFREAD} lists those to check first."
    )
    failures.settle(folder, done)
