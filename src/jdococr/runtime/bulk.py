"""Running a function over many inputs at once, and accounting for each: in = done + failed."""

import os
import queue
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import TypeVar

from jdococr.errors import Halt, UserError, first_line
from jdococr.runtime.files import FORMAT, Row, write_rows

T = TypeVar("T")
R = TypeVar("R")
ERRORS = "errors.jsonl"


def each(work: Callable[[T], R], inputs: Iterable[T], at_once: int) -> Iterator[tuple[T, R | UserError]]:
    """Each input with its result or its fault, as they finish. Inputs are drawn only as there is room for them."""

    def attempt(item: T) -> tuple[T, R | UserError]:
        try:
            return item, work(item)
        except UserError as error:
            return item, error
        except Exception as error:  # what a library raises on one odd input must not end a week's job
            if os.environ.get("JDOCOCR_TRACEBACK"):
                raise
            return item, UserError(f"{type(error).__name__}: {first_line(error)}; JDOCOCR_TRACEBACK=1 shows where")

    finished: queue.SimpleQueue[tuple[T, R | UserError] | BaseException] = queue.SimpleQueue()
    waiting, under_way = iter(inputs), 0
    # Unlike an executor's, these threads do not hold up the exit while they wait for a server.
    with ThreadPool(at_once) as threads:
        while True:
            for item in islice(waiting, at_once + 1 - under_way):
                threads.apply_async(attempt, (item,), callback=finished.put, error_callback=finished.put)
                under_way += 1
            if not under_way:
                return
            outcome, under_way = finished.get(), under_way - 1
            if isinstance(outcome, BaseException):
                raise outcome
            if isinstance(outcome[1], Halt):
                raise outcome[1]
            yield outcome


@dataclass
class Failures:
    """The inputs that failed in this run. A later run tries them again."""

    rows: list[Row] = field(default_factory=list)

    def add(self, name: str, error: UserError | str) -> None:
        self.rows.append({"format": FORMAT, "id": name, "error": str(error)})

    def settle(self, folder: Path, done: int) -> None:
        """Record the faults, and raise if there were any."""
        if not self.rows:
            (folder / ERRORS).unlink(missing_ok=True)
            return
        write_rows(folder / ERRORS, sorted(self.rows, key=lambda row: row["id"]))
        failed = len(self.rows)
        raise UserError(
            f"{done + failed:,} in, {done:,} done, {failed:,} failed; {folder / ERRORS} lists them and the same "
            f"command tries them again. The first: {self.rows[0]['error']}"
        )
