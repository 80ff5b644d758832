"""Measuring many pages in threads, with a progress bar."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from jdococr.errors import UserError
from jdococr.runtime.bulk import each
from jdococr.runtime.progress import progress

T = TypeVar("T")
R = TypeVar("R")


def map_in_order(task: str, function: Callable[[T], R], items: Sequence[T], threads: int) -> list[R | UserError]:
    """Return each item's result or error, in the order of the items."""
    results = {}
    with progress(task, len(items), delay_s=2) as bar:
        for index, result in each(lambda index: function(items[index]), range(len(items)), threads):
            results[index] = result
            bar.update()
    return [results[index] for index in range(len(items))]
