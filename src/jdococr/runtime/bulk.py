"""Running a function over many inputs at once, and accounting for each: in = done + failed."""

import os
import queue
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from multiprocessing.pool import ThreadPool
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

from jdococr.errors import Halt, UserError, first_line
from jdococr.runtime.files import FORMAT, Row, write_rows

T = TypeVar("T")
R = TypeVar("R")
ERRORS = "errors.jsonl"


def each(work: Callable[[T], R], inputs: Iterable[T], at_once: int) -> Iterator[tuple[T, R | UserError]]:
    """Run `work` in threads, and yield each input with its result or error, in the order in which they finish.

    An input is taken from `inputs` only when a thread is about to be free. A `Halt` is raised, not yielded.
    """

    def attempt(item: T) -> tuple[T, R | UserError]:
        try:
            return item, work(item)
        except UserError as error:
            return item, error
        except Exception as error:  # A library's exception on one odd input must not end a long job.
            if os.environ.get("JDOCOCR_TRACEBACK"):
                raise
            return item, UserError(f"{type(error).__name__}: {first_line(error)}; JDOCOCR_TRACEBACK=1 shows where")

    finished: queue.SimpleQueue[tuple[T, R | UserError] | BaseException] = queue.SimpleQueue()
    waiting, in_flight = iter(inputs), 0
    # Unlike an executor's threads, these do not delay the program's exit while they wait for a server.
    with ThreadPool(at_once) as threads:
        while True:
            for item in islice(waiting, at_once + 1 - in_flight):
                threads.apply_async(attempt, (item,), callback=finished.put, error_callback=finished.put)
                in_flight += 1
            if not in_flight:
                return
            outcome, in_flight = finished.get(), in_flight - 1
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

    def run(
        self,
        work: Callable[[T], R],
        inputs: Iterable[T],
        at_once: int,
        bar: Any,
        name: Callable[[T], str] = attrgetter("id"),
    ) -> Iterator[tuple[T, R]]:
        """Like `each`, with a progress bar. Inputs that fail are recorded under their `name`, and are not yielded."""
        with bar:
            for item, result in each(work, inputs, at_once):
                if isinstance(result, UserError):
                    self.add(name(item), result)
                else:
                    yield item, result
                bar.update()

    def raise_if_any(self, folder: Path, done: int) -> None:
        """Write the failures to `errors.jsonl` and raise. With none, remove that file."""
        if not self.rows:
            (folder / ERRORS).unlink(missing_ok=True)
            return
        write_rows(folder / ERRORS, sorted(self.rows, key=lambda row: row["id"]))
        failed = len(self.rows)
        raise UserError(
            f"{done + failed:,} in, {done:,} done, {failed:,} failed; {folder / ERRORS} lists them and the same "
            f"command tries them again. The first: {self.rows[0]['error']}"
        )
