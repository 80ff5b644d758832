"""`jdococr corpus`: each document goes through the rules in a worker, and then through the refiner if there is one."""

from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

from jdococr.corpus.readers.any import read_files, read_predictions
from jdococr.corpus.rules.convert import convert
from jdococr.corpus.settings import CorpusConfig
from jdococr.corpus.sources import Source, find_inputs, find_sources
from jdococr.corpus.store import CORPUS, PRODUCTS, VIEW, Converted, Store
from jdococr.errors import UserError
from jdococr.runtime.bulk import Failures, each
from jdococr.runtime.files import Row
from jdococr.runtime.outputs import JobRecord
from jdococr.runtime.progress import progress
from jdococr.runtime.workers.pool import WorkerPool
from jdococr.runtime.workers.process import WorkerNeeds

# PDFium is native code, and a broken file may crash or hang it.
_WORKER = WorkerNeeds(memory_bytes=1_000_000_000, timeout_s=1800)
# At once, so that short ones still fill the engine's batch.
_DOCUMENTS_REFINED = 32


def corpus(config: CorpusConfig) -> Path:
    """Convert the documents that are new or have changed, and return the corpus's folder."""
    if not config.paths:
        raise UserError("no documents were named; give files or folders, as in jdococr corpus result.json book.pdf")
    refiner = None
    if config.refines:
        from jdococr.corpus.refining.refine import Refiner

        refiner = Refiner(config)
    settings: Row = {"by_folder": config.by_folder, "refiner": refiner.name if refiner else None}
    settings |= refiner.settings | {"refine": asdict(config.refine)} if refiner else {}
    record = JobRecord(
        "corpus", f"{Path(config.paths[0]).absolute().stem}-corpus", settings, refiner.free if refiner else ()
    )
    record = record.for_inputs(config, config.paths)
    folder, failures = record.folder(config), Failures()
    files = find_inputs(config.paths)
    with record.resume(folder, PRODUCTS), ExitStack() as stack:
        store = Store(folder)
        sources = find_sources(files, config.paths, config.by_folder, store.documents)
        # The largest go first, so that none is left to finish alone.
        if waiting := sorted(store.waiting(sources), key=lambda source: -source.document.size):
            workers = stack.enter_context(WorkerPool(_build, config, _WORKER))
            ask = stack.enter_context(refiner.asking()) if refiner else None

            def work(source: Source) -> Converted:
                return refiner.refined(workers(source), ask) if refiner and ask else workers(source)

            with progress("converting", len(sources), len(sources) - len(waiting), unit="documents") as bar:
                for source, outcome in each(work, waiting, workers.capacity + _DOCUMENTS_REFINED * bool(ask)):
                    if isinstance(outcome, UserError):
                        failures.add(source.document.name, outcome)
                    else:
                        store.add(source, outcome)
                    bar.update()
        print(_summary(folder, store.publish(config.similarity)))
        failures.settle(folder, len(sources) - len(failures.rows))
    return folder


def by_rules(source: Source) -> Converted:
    if source.document.error:
        raise UserError(source.document.error)
    document = read_files(source.files) if source.files else read_predictions(source.pages)
    unread = {layout.number: layout.error for layout in document.layouts if layout.error}
    has_text = sum(bool(layout.items) for layout in document.layouts)
    if len(unread) > has_text:
        cause = Counter(unread.values()).most_common(1)[0][0]
        raise UserError(
            f"{source.document.path}: {len(unread):,} of {len(document.layouts):,} pages give no text, since {cause}; "
            "read it with jdococr ocr, and give corpus that folder"
        )
    if not (markdown := convert(document)).strip():
        raise UserError(f"{source.document.path}: there is no text in it; if it is a scan, read it with jdococr ocr")
    return Converted(markdown, len(document.layouts), unread, document.removed)


def _build() -> Callable[[Source], Converted]:
    return by_rules


def _summary(folder: Path, counts: Counter[str]) -> str:
    return (
        f"{folder / CORPUS}: documents {counts['documents']:,}, of which duplicates {counts['duplicates']:,}; "
        f"pages {counts['pages']:,}; characters {counts['characters']:,}. {folder / VIEW} shows what was removed"
        + (f", and the {counts['unread']:,} pages that gave no text." if counts["unread"] else ".")
    )
