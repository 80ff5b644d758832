"""The progress bar of every long job: pages done, pages a second and time left."""

import sys
from typing import NoReturn

from tqdm import tqdm


def progress(
    task: str, total: int, done: int = 0, *, unit: str = "pages", show: bool = True, delay_s: float = 0
) -> "tqdm[NoReturn]":
    return tqdm(
        desc=task,
        total=total,
        initial=done,
        unit=f" {unit}",
        bar_format="{desc}: {n:,}/{total:,}{unit} |{bar:20}| {rate_noinv_fmt}, {remaining} left{postfix}",
        disable=not show,
        delay=delay_s,
        # A scheduler's log keeps every redraw.
        mininterval=0.2 if sys.stderr.isatty() else 10,
    )
