"""Looking at every page before the weights load: is its image whole, how long is it, will its label survive."""

import logging
import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from torch.utils.data import Dataset

from jdococr.errors import UserError, and_more
from jdococr.models.cost import PageSize
from jdococr.models.encoder import Encoder
from jdococr.models.family import ImageWork
from jdococr.pages.inspection import inspect_images
from jdococr.pages.page import Page, id_key
from jdococr.runtime.files import digest
from jdococr.runtime.host import cores
from jdococr.runtime.progress import progress
from jdococr.train.data.loader import in_workers
from jdococr.train.distributed.ranks import Ranks

_LABELS_PER_CALL = 1024
_PAGES_PER_TASK = 16
# Reading tens of gigabytes to the last byte would keep every GPU waiting for minutes.
_VERIFY_SECONDS = 8
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Survey:
    sizes: list[PageSize]
    # Of the ids, labels and images, in order: a job resumes only on the same pages.
    fingerprint: str


@dataclass(frozen=True, slots=True)
class _Finding:
    size: PageSize
    checksum: int
    label_survives: bool


@dataclass
class _TrimmedWork(Dataset[list[ImageWork] | UserError]):
    pages: Sequence[Page]
    encoder: Encoder

    def __getitem__(self, indices: list[int]) -> list[ImageWork] | UserError:
        try:
            return [self.encoder.trimmed_work(self.pages[index]) for index in indices]
        except UserError as error:
            return error


def survey(pages: Sequence[Page], encoder: Encoder, ranks: Ranks, thorough: bool = False) -> Survey:
    """The ranks take a share each. Unless `thorough`, damage inside the images of a large set may show only later."""
    verify_s = math.inf if thorough else _VERIFY_SECONDS
    share = pages[len(pages) * ranks.rank // ranks.count : len(pages) * (ranks.rank + 1) // ranks.count]
    shares = ranks.gather(ranks.together(lambda: _look(share, encoder, ranks, verify_s)))
    findings = [finding for share in shares for finding in share]
    changed = [page.id for page, finding in zip(pages, findings, strict=True) if not finding.label_survives]
    if changed and ranks.is_first:
        log.warning("This model's tokenizer cannot spell these pages' labels exactly: %s", and_more(changed))
    return Survey([finding.size for finding in findings], digest([finding.checksum for finding in findings])[:16])


def as_pairs(sizes: Sequence[PageSize], rejected: Sequence[str], encoder: Encoder) -> list[PageSize]:
    """In preference tuning a page goes through the model twice, once with each answer."""
    pairs = []
    for size, ids in zip(sizes, encoder.answer_ids(rejected), strict=True):
        image = replace(size.image, tokens=2 * size.image.tokens, patches=2 * size.image.patches)
        pairs.append(PageSize(2 * size.tokens - size.label_tokens + len(ids), size.label_tokens + len(ids), image))
    return pairs


def require_within(limit: int, why: str, pages: Sequence[Page], sizes: Sequence[PageSize]) -> None:
    long = [(size.tokens, page) for page, size in zip(pages, sizes, strict=True) if size.tokens > limit]
    if long:
        names = and_more([f"'{page.id}' at {page.place} has {tokens:,}" for tokens, page in long])
        raise UserError(f"a page may have {limit:,} tokens ({why}), but {names}; split or remove such pages")


def _look(pages: Sequence[Page], encoder: Encoder, ranks: Ranks, verify_s: float) -> list[_Finding]:
    infos = inspect_images(pages, ranks.is_first, verify_s)
    works = [encoder.image_work(page, info) for page, info in zip(pages, infos, strict=True)]
    for index, work in _trimmed(pages, encoder, ranks):
        works[index] = work
    findings: list[_Finding] = []
    for start in range(0, len(pages), _LABELS_PER_CALL):
        batch = pages[start : start + _LABELS_PER_CALL]
        answers = encoder.answer_ids([page.text for page in batch])
        for page, ids, text in zip(batch, answers, encoder.decode(answers), strict=True):
            info, work = infos[len(findings)], works[len(findings)]
            size = PageSize(encoder.prompt_tokens(work) + len(ids), len(ids), work)
            words = f"{id_key(page.id)}\0{page.frame}\0{page.text}".encode(errors="backslashreplace")
            findings.append(_Finding(size, zlib.crc32(words, info.checksum), text == page.text))
    return findings


def _trimmed(pages: Sequence[Page], encoder: Encoder, ranks: Ranks) -> Iterator[tuple[int, ImageWork]]:
    """Only its pixels tell how long a trimmed page is, so this rank's cores decode and trim every one."""
    indices = [index for index, page in enumerate(pages) if encoder.trims_in_training(page)]
    tasks = [indices[start : start + _PAGES_PER_TASK] for start in range(0, len(indices), _PAGES_PER_TASK)]
    workers = min(cores() // ranks.on_machine, len(tasks))
    with progress("trimming", len(indices), show=ranks.is_first, delay_s=2) as bar:
        found = in_workers(_TrimmedWork(pages, encoder), tasks, workers if workers > 1 else 0)
        for task, works in zip(tasks, found, strict=True):
            bar.update(len(task))
            yield from zip(task, works, strict=True)
