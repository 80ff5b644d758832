"""The page sets of a job: those that it trains on, and the one that it validates on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jdococr.errors import UserError, and_more
from jdococr.pages.inspection import same_pages
from jdococr.pages.page import Page
from jdococr.pages.pairs import read_pairs
from jdococr.pages.sets import PageSet, PageSetSettings, is_hub_id, open_page_set
from jdococr.pages.splits import hold_out
from jdococr.train.settings import TrainConfig


@dataclass(frozen=True)
class JobPages:
    # These are `data`, and then each set that is mixed in.
    sets: list[PageSet]
    # These are the pages of all the sets, in order.
    pages: list[Page]
    validation: PageSet | None
    # In preference tuning, this has the rejected answer for each page.
    rejected: list[str]

    @property
    def name(self) -> str:
        return "+".join(one.name for one in self.sets) + "-dpo" * bool(self.rejected)


def needs_hub(config: TrainConfig) -> bool:
    return any(is_hub_id(path) for path in (config.data.path, config.validation.path, *config.mix.paths) if path)


def open_pages(config: TrainConfig) -> JobPages:
    settings = config.validation
    data = open_page_set(config.data, "train", with_metadata=bool(settings.share))
    validation = None
    rejected: list[str] = []
    if settings.share:
        kept, held = hold_out(data.pages, settings.share, data.name)
        data, validation = replace(data, pages=kept), replace(data, pages=held[: settings.max_pages])
    elif settings.wanted:
        source = config.data if settings.path is None else PageSetSettings(path=settings.path)
        validation = open_page_set(replace(source, split=settings.split, max_pages=settings.max_pages), "validation")
        if config.train.export == "best" and validation.is_benchmark:
            raise UserError(
                f"{source.path} is a benchmark, and a model chosen on it would score too well; "
                "use validation.split=validation or validation.share=0.1"
            )
    if config.preference.pairs:
        pages, rejected = read_pairs(Path(config.preference.pairs).expanduser(), data)
        data = replace(data, pages=pages)
    sets = [data, *(open_page_set(PageSetSettings(path=path), "train") for path in config.mix.paths)]
    pages = [page for one in sets for page in one.pages]
    if validation:
        require_apart(validation.pages, pages, "validation pages are also trained on")
    return JobPages(sets, pages, validation, rejected)


def require_apart(pages: Sequence[Page], others: Sequence[Page], error: str) -> None:
    if shared := same_pages(pages, others):
        names = and_more([f"'{page.id}' at {page.place} is {other.place}" for page, other in shared], 2)
        raise UserError(f"{error} ({names}); remove them from one side, or hold some out with validation.share=0.1")
