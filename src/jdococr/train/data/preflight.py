"""The preflight scan, before the weights load: it verifies each page's image and label, and counts its tokens."""

import logging
import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from jdococr.errors import UserError, and_more
from jdococr.models.cost import PageSize
from jdococr.models.encoder import Encoder
from jdococr.models.family import ImageWork
from jdococr.pages.inspection import inspect_images
from jdococr.pages.page import Page, id_key
from jdococr.runtime.files import digest
from jdococr.runtime.host import cores
from jdococr.runtime.progress import progress
from jdococr.train.data.loader import map_in_workers
from jdococr.train.distributed.ranks import Ranks

_LABELS_PER_CALL = 1024
_PAGES_PER_TASK = 16
# Reading tens of gigabytes to the last byte would keep every GPU waiting for minutes.
_VERIFY_SECONDS = 8
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Preflight:
    sizes: list[PageSize]
    # This covers the ids, labels and images in order, because a job resumes only on the same pages.
    fingerprint: str


@dataclass(frozen=True, slots=True)
class _PageResult:
    size: PageSize
    checksum: int
    label_round_trips: bool


def run_preflight(pages: Sequence[Page], encoder: Encoder, ranks: Ranks, thorough: bool = False) -> Preflight:
    """Run the preflight, split over the ranks. Unless `thorough`, damage in a large set may show only later."""
    verify_s = math.inf if thorough else _VERIFY_SECONDS
    share = pages[len(pages) * ranks.rank // ranks.count : len(pages) * (ranks.rank + 1) // ranks.count]
    shares = ranks.gather(ranks.together(lambda: _scan(share, encoder, ranks, verify_s)))
    results = [result for share in shares for result in share]
    changed = [page.id for page, result in zip(pages, results, strict=True) if not result.label_round_trips]
    if changed and ranks.is_first:
        log.warning("This model's tokenizer cannot spell these pages' labels exactly: %s", and_more(changed))
    return Preflight([result.size for result in results], digest([result.checksum for result in results])[:16])


def as_pairs(sizes: Sequence[PageSize], rejected: Sequence[str], encoder: Encoder) -> list[PageSize]:
    """Return the sizes for preference tuning, where a page goes through the model once with each answer."""
    pairs = []
    for size, ids in zip(sizes, encoder.answer_ids(rejected), strict=True):
        image = replace(size.image, tokens=2 * size.image.tokens, patches=2 * size.image.patches)
        pairs.append(PageSize(2 * size.tokens - size.label_tokens + len(ids), size.label_tokens + len(ids), image))
    return pairs


def require_within(limit: int, reason: str, pages: Sequence[Page], sizes: Sequence[PageSize]) -> None:
    long = [(size.tokens, page) for page, size in zip(pages, sizes, strict=True) if size.tokens > limit]
    if long:
        names = and_more([f"'{page.id}' at {page.place} has {tokens:,}" for tokens, page in long])
        raise UserError(f"a page may have {limit:,} tokens ({reason}), but {names}; split or remove such pages")


def _scan(pages: Sequence[Page], encoder: Encoder, ranks: Ranks, verify_s: float) -> list[_PageResult]:
    infos = inspect_images(pages, ranks.is_first, verify_s)
    works = [encoder.image_work(page, info) for page, info in zip(pages, infos, strict=True)]
    for index, work in _trimmed(pages, encoder, ranks):
        works[index] = work
    results: list[_PageResult] = []
    for start in range(0, len(pages), _LABELS_PER_CALL):
        batch = pages[start : start + _LABELS_PER_CALL]
        answers = encoder.answer_ids([page.text for page in batch])
        for page, ids, text in zip(batch, answers, encoder.decode(answers), strict=True):
            info, work = infos[len(results)], works[len(results)]
            size = PageSize(encoder.prompt_tokens(work) + len(ids), len(ids), work)
            identity = f"{id_key(page.id)}\0{page.frame}\0{page.text}".encode(errors="backslashreplace")
            results.append(_PageResult(size, zlib.crc32(identity, info.checksum), text == page.text))
    return results


def _trimmed(pages: Sequence[Page], encoder: Encoder, ranks: Ranks) -> Iterator[tuple[int, ImageWork]]:
    """Yield the index and size of each trimmed page. Only its pixels tell that, so this decodes and trims them all."""
    indices = [index for index, page in enumerate(pages) if encoder.trims_in_training(page)]
    tasks = [indices[start : start + _PAGES_PER_TASK] for start in range(0, len(indices), _PAGES_PER_TASK)]
    workers = min(cores() // ranks.local_count, len(tasks))
    with progress("trimming", len(indices), show=ranks.is_first, delay_s=2) as bar:
        for works in map_in_workers(partial(_trim_pages, pages, encoder), tasks, workers if workers > 1 else 0):
            bar.update(len(works))
            yield from works.items()


def _trim_pages(pages: Sequence[Page], encoder: Encoder, indices: list[int]) -> dict[int, ImageWork]:
    return {index: encoder.trimmed_work(pages[index]) for index in indices}
