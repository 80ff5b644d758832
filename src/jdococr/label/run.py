"""`jdococr label`: born-digital PDFs become a page set. Each page that is left out gets a reason."""

from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

from jdococr.errors import UserError
from jdococr.label.page import Outcome, label_page
from jdococr.label.reasons import REASONS
from jdococr.label.settings import LabelConfig
from jdococr.pages.documents import DOCUMENTS
from jdococr.pages.inputs import find_files
from jdococr.pages.page import Page
from jdococr.pages.page_log import PAGE_LOG, PageLog, history
from jdococr.pages.pdf import Pdf
from jdococr.pages.transcription import Policy
from jdococr.pages.writer import IMAGES, METADATA, PageSetWriter, image_name
from jdococr.runtime.bulk import ERRORS, Failures
from jdococr.runtime.corrections import OutputFiles
from jdococr.runtime.files import FORMAT, Row, write_rows
from jdococr.runtime.outputs import JobRecord
from jdococr.runtime.workers.pool import WorkerPool
from jdococr.runtime.workers.process import WorkerNeeds

DECLINED = "declined.jsonl"
# PDFium is native code, and a broken file may crash or hang it.
_WORKER = WorkerNeeds(memory_bytes=1_000_000_000, timeout_s=300)


def label(config: LabelConfig) -> Path:
    """Label the pages that are new or have changed, and return the page set's folder."""
    if not config.paths:
        raise UserError("no PDFs were named; give files or folders, as in jdococr label report.pdf")
    files = find_files(config.paths, {".pdf"}, "PDFs")
    if other := next((file for file in files if file.suffix.lower() != ".pdf" and file.is_file()), None):
        raise UserError(f"{other}: only a PDF has text of its own; read a scan with jdococr ocr")
    settings = {"dpi": config.dpi, "policy": asdict(config.policy)}
    record = JobRecord("label", f"{Path(config.paths[0]).absolute().stem}-pages", settings)
    record = record.for_inputs(config, config.paths)
    folder, failures = record.folder(config), Failures()
    with record.resume(folder, (METADATA, DECLINED, IMAGES, ERRORS, PAGE_LOG, DOCUMENTS)):
        earlier = ({"file_name": name, **entry["row"]} for entry in history(folder) for name in entry["files"])
        writer = PageSetWriter(OutputFiles(folder), history=earlier)
        log = PageLog(writer, files, config.prune)
        with WorkerPool(partial(_build, config.policy), config, _WORKER) as workers:
            for page, outcome in log.run("labelling", workers, workers.capacity + 2, config.dpi, failures):
                log.add(page.id, outcome.row, {image_name(page.id): outcome.image} if outcome.image else {})
        kept = writer.publish(
            {"file_name": image_name(page), "id": page, "document": document.name, **row}
            for document, page, row in log.rows()
            if "text" in row
        )
        declined = [{"format": FORMAT, "id": page, **row} for _, page, row in log.rows() if "reason" in row]
        write_rows(folder / DECLINED, declined)
        print(*_summary(folder, kept, declined), *log.notes(), sep="\n")
        failures.raise_if_any(folder, log.done)
    return folder


def _build(policy: Policy) -> Callable[[Page], Outcome]:
    def work(page: Page) -> Outcome:
        assert isinstance(page.image, Pdf)
        return label_page(page.image, page.frame or 1, policy)

    return work


def _summary(folder: Path, kept: int, declined: list[Row]) -> list[str]:
    lines = [f"{kept:,} of {kept + len(declined):,} pages are labelled in {folder}."]
    lines += [f"{folder / DECLINED} lists the others. A page was left where:"] * bool(declined)
    counts = Counter(row["reason"] for row in declined)
    return [*lines, *(f"{count:>7,}  {REASONS[reason]}" for reason, count in counts.most_common())]
