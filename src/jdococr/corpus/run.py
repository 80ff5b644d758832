"""`jdococr corpus`: each document goes through the rules in a worker, and then through the refiner if there is one."""

import gc
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

from jdococr.corpus.readers.any import SUFFIXES, read_files, read_page_texts
from jdococr.corpus.rules.convert import convert
from jdococr.corpus.settings import CorpusConfig
from jdococr.corpus.sources import Source, find_sources
from jdococr.corpus.store import CORPUS, PRODUCTS, Converted, CorpusStore
from jdococr.errors import UserError
from jdococr.layout.characters import GETA
from jdococr.pages.inputs import find_files
from jdococr.runtime.bulk import Failures
from jdococr.runtime.files import Row
from jdococr.runtime.html import INDEX
from jdococr.runtime.outputs import JobRecord
from jdococr.runtime.progress import progress
from jdococr.runtime.workers.pool import WorkerPool
from jdococr.runtime.workers.process import WorkerNeeds

# PDFium is native code, and a broken file may crash or hang it.
_WORKER = WorkerNeeds(memory_bytes=1_000_000_000, timeout_s=1800)
# This many documents are refined at once, so that short ones still fill the engine's batch.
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
    name = f"{Path(config.paths[0]).absolute().stem}-corpus"
    record = JobRecord("corpus", name, settings, refiner.free if refiner else ()).for_inputs(config, config.paths)
    folder, failures = record.folder(config), Failures()
    files = find_files(config.paths, {*SUFFIXES, ".jsonl"}, "PDFs, scans or OCR results")
    with record.resume(folder, PRODUCTS), ExitStack() as stack:
        store = CorpusStore(folder)
        sources, inputs = find_sources(files, config.paths, config.by_folder, list(store.documents.values()))
        if config.prune:
            inputs.prune(lambda document: store.files.remove(f"{document.name}.md"))
        # The largest documents go first, so that none is left to finish alone.
        if waiting := sorted(store.waiting(sources), key=lambda source: -source.document.size):
            workers = stack.enter_context(WorkerPool(_build, config, _WORKER))
            ask = stack.enter_context(refiner.started()) if refiner else None

            def work(source: Source) -> Converted:
                return refiner.refined(workers(source), ask) if refiner and ask else workers(source)

            bar = progress("converting", len(sources), len(sources) - len(waiting), unit="documents")
            at_once = workers.capacity + _DOCUMENTS_REFINED * bool(ask)
            for source, converted in failures.run(work, waiting, at_once, bar, lambda source: source.document.name):
                store.add(source, converted)
        print(_summary(folder, store.publish(config.similarity)), *inputs.notes(), *store.files.notes(), sep="\n")
        failures.raise_if_any(folder, len(sources) - len(failures.rows))
    return folder


def _build() -> Callable[[Source], Converted]:
    # Reading makes millions of small tuples and no cycles. Looking for cycles as often as usual would waste time.
    gc.set_threshold(50_000)
    return by_rules


def by_rules(source: Source) -> Converted:
    if source.document.error:
        raise UserError(source.document.error)
    document = read_files(source.files) if source.files else read_page_texts(source.pages)
    unread = {layout.number: layout.error for layout in document.layouts if layout.error}
    scanned = [layout.number for layout in document.layouts if layout.is_scanned]
    markdown = convert(document) if any(layout.items for layout in document.layouts) else ""
    # A book has blank pages, so a scan with no text is recorded and is not an error.
    if not markdown.strip() and not (scanned and len(scanned) == len(document.layouts)):
        cause = f", since {Counter(unread.values()).most_common(1)[0][0]}" if unread else ""
        raise UserError(
            f"{source.document.path}: no text was found in it{cause}; "
            "read it with jdococr ocr and a model, and give corpus that folder"
        )
    return Converted(markdown, len(document.layouts), unread | dict(source.cut), document.removed, scanned)


def _summary(folder: Path, counts: Counter[str]) -> str:
    summary = (
        f"{folder / CORPUS}: documents {counts['documents']:,}, of which duplicates {counts['duplicates']:,}; "
        f"pages {counts['pages']:,}; characters {counts['characters']:,}. {folder / INDEX} shows what was removed"
        + (
            f", and the {counts['unread']:,} pages that gave no text, were cut short or are in doubt."
            if counts["unread"]
            else "."
        )
    )
    return summary + f" {GETA} stands for {counts['unnamed']:,} characters that are not known." * bool(
        counts["unnamed"]
    )
