"""Checking a page set. Every image is decoded once, and everything else follows from that and the labels."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace

from jdococr.check import copies, fit
from jdococr.check.findings import FAULT, FINE, NOTE, Finding, counted
from jdococr.check.image_stats import ImageStats, glance
from jdococr.check.settings import CheckConfig
from jdococr.errors import UserError
from jdococr.models.encoder import Encoder
from jdococr.models.hub import HubUnreachable
from jdococr.models.load import load_encoder
from jdococr.models.spec import resolve
from jdococr.pages.page import Page
from jdococr.pages.sets import PageSet, open_page_set
from jdococr.runtime.bulk import each
from jdococr.runtime.host import cores
from jdococr.runtime.outputs import JobRecord, hold
from jdococr.runtime.progress import progress

_PICTURES = ("smallest.png", "median.png")


def check_pages(config: CheckConfig) -> Iterator[Finding]:
    data = open_page_set(config.data, "train", with_metadata=True)
    benchmark, encoder = _benchmark(config, data), _encoder(config)
    documents = len({page.document for page in data.pages})
    split = f"the {data.split} split of " if data.split else ""
    yield Finding("Pages", FINE, f"{len(data.pages):,} in {split}{data.name}, from {documents:,} documents")
    seen, unreadable = _look(data.pages)
    yield counted("Images", FAULT, unreadable, "cannot be read", "all can be read")
    if blank := [f"'{page.id}' at {page.place}" for page, look in seen if page.text.strip() and not look.character_px]:
        yield counted("Images", FAULT, blank, "have a label but no ink; replace or remove them", "")
    yield from copies.duplicates(seen)
    if benchmark:
        yield from copies.shared_text(data.pages, benchmark.pages, f"{benchmark.name} {benchmark.split or ''}".strip())
    else:
        yield Finding("Benchmark", NOTE, "not compared; add benchmark.path= to look for shared text")
    if encoder is None:
        yield Finding(
            "Model", NOTE, "tokens and resolution are not checked, as the hub is out of reach; set model.path="
        )
        return
    yield Finding("Model", FINE, encoder.spec.base_name)
    answers = encoder.answer_ids([page.text for page in data.pages])
    yield from fit.spelling(data.pages, answers, encoder)
    yield from fit.lengths(seen, {page.id: len(ids) for page, ids in zip(data.pages, answers, strict=True)}, encoder)
    record = JobRecord("check", f"check-{data.name}", {"data": asdict(data.source), "model": encoder.spec.record()})
    folder = record.folder(config)
    with hold(folder):
        record.earlier(folder, _PICTURES)
        record.save(folder)
        yield from fit.resolution(seen, encoder, folder)


def _benchmark(config: CheckConfig, data: PageSet) -> PageSet | None:
    if config.benchmark.path or config.benchmark.name != "folder":
        config.benchmark.check("benchmark")
        return open_page_set(config.benchmark, "test", with_images=False)
    if data.split == "train" and not config.data.on_hub:
        with suppress(UserError):
            own = open_page_set(replace(config.data, split="test", max_pages=None), "test", with_images=False)
            return own if own.split == "test" else None
    return None


def _encoder(config: CheckConfig) -> Encoder | None:
    """A model that was not asked for is no reason to leave the rest unchecked."""
    try:
        return load_encoder(resolve(config.model))
    except HubUnreachable:
        if config.model.family or config.model.path:
            raise
        return None


def _look(pages: list[Page]) -> tuple[list[tuple[Page, ImageStats]], list[str]]:
    looks: dict[str, ImageStats | UserError] = {}
    with progress("looking", len(pages), delay_s=2) as bar:
        for page, look in each(glance, pages, cores()):
            looks[page.id] = look
            bar.update()
    seen = [(page, look) for page in pages if isinstance(look := looks[page.id], ImageStats)]
    return seen, [str(look) for page in pages if isinstance(look := looks[page.id], UserError)]
