"""Whether the pages keep up with the GPUs: how fast they load, and how soon the first step starts."""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from benchmarks.shapes import published_encoder
from benchmarks.workload import kana, log_normal_sizes, write_pages
from jdococr.pages.sets import PageSetSettings, open_page_set
from jdococr.runtime.host import cores
from jdococr.train.data.loader import MicroBatchEncoder, load_micro_batches
from jdococr.train.data.plan import MicroBatch
from jdococr.train.distributed.ranks import Ranks
from jdococr.train.loss import PackedLoss
from jdococr.train.tracking import METRICS

_BATCHES, _WARM_UP, _BATCH_PAGES = 60, 10, 2


def loading(families: list[str], own_pages: Path | None, folder: Path) -> Iterator[dict[str, Any]]:
    """Time the real loader at the paper's resolution, with no model behind it."""
    path = own_pages or write_pages(folder / "loading", [kana(530)] * 10)
    pages = open_page_set(PageSetSettings(path=str(path)), "train").pages
    order = [index % len(pages) for index in range(_BATCHES * _BATCH_PAGES)]
    batches = [MicroBatch(1, order[at : at + _BATCH_PAGES]) for at in range(0, len(order), _BATCH_PAGES)]
    for family in families:
        source, row = MicroBatchEncoder(pages, published_encoder(family), PackedLoss, torch.bfloat16), {"Model": family}
        for workers in sorted({1, min(6, cores())}):
            ready = [time.perf_counter() for _ in load_micro_batches(source, batches, workers, Ranks())][_WARM_UP:]
            row[f"Pages/s, workers: {workers}"] = f"{(len(ready) - 1) * _BATCH_PAGES / (ready[-1] - ready[0]):.1f}"
        yield row


def starting(model: Path | None, folder: Path) -> Iterator[dict[str, Any]]:
    """Time `jdococr train` from its launch to its progress bar. `model` gives a real tokenizer to time."""
    words = [f"model.path={model}"] if model else ["model=qwen3vl", "model.size=tiny"]
    prose = kana(3000 + 997)
    for count in (18_000, 180_000):
        texts = [prose[index % 997 :][:length] for index, length in enumerate(log_normal_sizes(count))]
        pages = write_pages(folder / f"starting-{count}", texts)
        command = [sys.executable, "-m", "jdococr.train", *words, f"data.path={pages}", f"out={pages}-run"]
        started = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as job:
            log = Path(f"{pages}-run", METRICS)  # it is made just before the first step
            while job.poll() is None and not log.exists():
                time.sleep(0.05)
            seconds = time.perf_counter() - started
            job.kill()
        yield {"Pages": f"{count:,}", "Seconds to the first step": f"{seconds:.1f}" if log.exists() else "failed"}
