"""Giving each figure its group. Embeddings are kept, so that a later run computes only the new ones."""

import base64
import logging
from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from pathlib import Path

import numpy as np

from jdococr.errors import Halt, UserError
from jdococr.figures.grouping import first_in_group, with_neighbours
from jdococr.figures.settings import EMBEDDER, FiguresConfig, is_sscd
from jdococr.runtime.bulk import each
from jdococr.runtime.files import Row
from jdococr.runtime.progress import progress
from jdococr.runtime.resume import ResumeLog
from jdococr.runtime.settings import BulkConfig
from jdococr.runtime.workers.pool import WorkerPool
from jdococr.runtime.workers.process import WorkerNeeds

EMBEDDINGS = ".embeddings.jsonl"
# SSCD's authors give 0.75 for a precision of 0.9. docs/figures.md says how the other threshold was measured.
SSCD_SIMILARITY, SIMILARITY = 0.75, 0.7
_BATCH = 32
log = logging.getLogger(__name__)


def group(figures: Sequence[Row], config: FiguresConfig, folder: Path) -> None:
    """Set each `duplicate_group` to the id of the group's first figure. Identical files always share a group."""
    settings, first = config.duplicates, {figure["digest"]: figure for figure in reversed(figures)}
    distinct = [figure for figure in figures if first[figure["digest"]] is figure]
    hashes = [int(figure["phash"], 16) for figure in distinct]
    near = with_neighbours(hashes, settings.distance) if settings.enabled else []
    known = _embeddings([distinct[index] for index in near], config, folder)
    vectors = {index: known[distinct[index]["digest"]] for index in near if distinct[index]["digest"] in known}
    similarity = settings.similarity
    if similarity is None:
        similarity = SSCD_SIMILARITY if is_sscd(settings.model) else SIMILARITY
    indices = first_in_group(hashes, vectors, settings.distance, similarity)
    groups = {figure["digest"]: distinct[index]["id"] for figure, index in zip(distinct, indices, strict=True)}
    for figure in figures:
        figure["duplicate_group"] = groups[figure["digest"]]


def _embeddings(figures: Sequence[Row], config: FiguresConfig, folder: Path) -> dict[str, np.ndarray]:
    model, cache = config.duplicates.model, ResumeLog(folder / EMBEDDINGS, itemgetter("model", "digest"))
    rows = cache.rows(key for key in cache if key[0] == model)
    known = {row["digest"]: np.frombuffer(base64.b64decode(row["vector"]), np.float16) for row in rows}
    if not (waiting := [figure for figure in figures if figure["digest"] not in known]):
        return known
    batches = (waiting[start : start + _BATCH] for start in range(0, len(waiting), _BATCH))
    # One worker is enough, and takes the first GPU if there is one. Counting them here would mean importing torch.
    workers = WorkerPool(
        partial(_embedder, model),
        BulkConfig(workers=1, ray=config.ray),
        WorkerNeeds(timeout_s=900, at_once=2, device=True),
        gpus=0,
    )

    def embed(batch: list[Row]) -> np.ndarray:
        return workers([folder.absolute() / figure["crop"] for figure in batch])

    try:
        with workers, progress("comparing", len(waiting), unit="crops") as bar:
            for batch, vectors in each(embed, batches, workers.capacity):
                if isinstance(vectors, UserError):
                    raise vectors
                new = {figure["digest"]: vector for figure, vector in zip(batch, vectors, strict=True)}
                encoded = ((digest, base64.b64encode(vector.tobytes()).decode()) for digest, vector in new.items())
                cache.add(*({"model": model, "digest": digest, "vector": text} for digest, text in encoded))
                known |= new
                bar.update(len(batch))
    except Halt as error:
        if model != EMBEDDER:
            raise
        # A machine with no network still gets its figures, but equal hashes alone are too weak to group them.
        log.warning("Only identical crops are grouped, until the same command can fetch its model: %s", error)
    return known


def _embedder(model: str) -> Callable[[Sequence[Path]], np.ndarray]:
    from jdococr.figures.embed import Embedder  # Only workers need to import torch.

    return Embedder(model)
