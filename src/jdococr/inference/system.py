"""The model, decoding and engine that `eval` and `ocr` read with: checked and described before any weights load."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import asdict, replace
from functools import partial
from typing import Protocol

from jdococr.errors import UserError
from jdococr.inference.reader import PageReader
from jdococr.inference.server import ServerEngine, Trim, capacity_for, served_name
from jdococr.inference.settings import DecodeSettings, EngineSettings
from jdococr.models.settings import PROMPT, ModelSettings
from jdococr.models.spec import ModelSpec, resolve, stock_of, trim_recorded
from jdococr.pages.images import content_of
from jdococr.pages.inspection import ImageInfo
from jdococr.pages.page import Page
from jdococr.pages.predictions import error_row
from jdococr.runtime.bulk import each
from jdococr.runtime.files import Row
from jdococr.runtime.settings import BulkConfig
from jdococr.runtime.workers.pool import WorkerPool
from jdococr.runtime.workers.process import WorkerNeeds

# Local weights are known by their contents, so they may move.
FREE = ("model.path", "model.attention", "engine.batch_size")
# What reads a page, and how many threads keep it busy.
Started = tuple[Callable[[Page], Row], int]
log = logging.getLogger(__name__)


class ReadingConfig(Protocol):
    model: ModelSettings
    decode: DecodeSettings
    engine: EngineSettings
    seed: int
    workers: int | None
    ray: str | None


class System(ABC):
    # For a folder's name, for `config.yaml`, and for a leaderboard.
    name: str
    settings: Row
    description: Row

    def read(self, pages: Iterable[Page]) -> Iterator[Row]:
        """A row for every page, as they finish. A page that fails has one too."""
        with self.started() as (read_page, capacity):
            for page, row in each(read_page, pages, capacity):
                if isinstance(row, UserError):
                    named = str(page.image) in str(row)
                    row = error_row(page.id, row if named else f"{page.image or page.place}: {row}")
                yield row

    @abstractmethod
    def started(self) -> AbstractContextManager[Started]: ...

    def require_takes(self, page: Page, info: ImageInfo) -> None:  # noqa: B027
        """Raise if the model cannot take an image of this size, where that can be known."""


def system_for(config: ReadingConfig) -> System:
    if config.engine.name == "server":
        return ServedSystem(config)
    from jdococr.inference.local import LocalSystem  # torch takes seconds to import, and a server needs none of it

    return LocalSystem(config)


def decoding(decode: DecodeSettings, papers_penalty: float) -> DecodeSettings:
    """A penalty damages text that truly repeats, so the guard goes without."""
    usual = papers_penalty if decode.name == "paper" else 1.0
    return replace(decode, repetition_penalty=decode.repetition_penalty or usual)


class ServedSystem(System):
    """It needs no model files. Given `model.path=`, it takes the prompt from them, and checks the server by them.

    Trimming has to know how the model scales a page, so with `model=` it fetches that family's processor.
    """

    def __init__(self, config: ReadingConfig) -> None:
        model = config.model
        self._sharing = BulkConfig(workers=config.workers or 1, ray=config.ray)
        self._spec = resolve(model) if model.path else None
        scaling = self._spec or (resolve(model) if model.trim and model.family else None)
        self._trim = _trim_for(scaling) if (scaling.trim if scaling else model.trim) else None
        family = self._spec.family if self._spec else model.family
        self._prompt = self._spec.prompt if self._spec else PROMPT if model.prompt is None else model.prompt
        self._decode = decoding(config.decode, stock_of(family).repetition_penalty if family else 1.0)
        self._engine = replace(config.engine, model=served_name(config.engine))
        served = str(self._engine.model)
        self.name = self._spec.short_name if self._spec else served.strip("/").rpartition("/")[2]
        self.settings = {
            "model": scaling.record() if scaling else {"prompt": self._prompt},
            "decode": asdict(self._decode),
            "engine": trim_recorded({"name": "server", "model": served}, "model", bool(self._trim)),
        }
        origin = self._spec.description() if self._spec else {"model": served}
        self.description = origin | {"decode": self.settings["decode"]}

    @contextmanager
    def started(self) -> Iterator[Started]:
        count, unchecked = self._sharing.workers or 1, iter([self._spec])
        own = replace(self._engine, concurrency=max(1, self._engine.concurrency // count))
        build = partial(_served_reader, own, self._prompt, self._decode, self._trim)
        with ExitStack() as stack:
            reader: Callable[[Page], Row]
            if count == 1 and not self._sharing.ray:
                reader = here = build()
                stack.callback(here.engine.close)
            else:  # one process draws only so many pages a second
                reader = stack.enter_context(WorkerPool(build, self._sharing, WorkerNeeds(at_once=capacity_for(own))))

            def read_page(page: Page) -> Row:
                row = reader(page)
                if row["prompt_tokens"] and next(unchecked, None):
                    self._compare_prompts(page, row["prompt_tokens"])
                return row

            yield read_page, count * capacity_for(own)

    def _compare_prompts(self, page: Page, theirs: int) -> None:
        from jdococr.models.load import load_encoder

        assert self._spec
        if (ours := len(load_encoder(self._spec).encode(content_of(page)))) != theirs:
            log.warning(
                "The server made %d prompt tokens of page '%s' and %s makes %d, so it resizes or prompts differently "
                "and may read worse. Serve that folder itself.",
                *(theirs, page.id, self._spec.path, ours),
            )


def _trim_for(spec: ModelSpec | None) -> Trim:
    if spec is None:
        from jdococr.pages.trimming.cuts import trim_keeping_shape

        log.warning("Trimming may save no tokens, as the served model's scaling is unknown; add model= or model.path=")
        return trim_keeping_shape
    from jdococr.models.load import load_encoder

    return load_encoder(spec).trimmer


def _served_reader(engine: EngineSettings, prompt: str, decode: DecodeSettings, trim: Trim | None) -> PageReader:
    return PageReader(ServerEngine(engine, prompt, decode.repetition_penalty or 1.0, trim), decode)
