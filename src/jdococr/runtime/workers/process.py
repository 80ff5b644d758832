"""A worker process: what it needs, what lives in it, and its replacement when it is lost."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from jdococr.errors import Halt, UserError


class WorkerLost(Exception):
    """The process died or stopped answering. The input may be sound.

    A worker raises it too, to be replaced. Its argument is then the fault to report if that does not help.
    """


@dataclass(frozen=True)
class WorkerNeeds:
    """Of each worker."""

    memory_bytes: int = 1
    # After this long on one input it is taken to have hung.
    timeout_s: float | None = None
    # Inputs that it works on together, each in a thread.
    at_once: int = 1
    # It holds a model, and so takes a GPU of its own, or with none a whole machine's cores.
    device: bool = False


def thread_limits(threads: int) -> dict[str, str]:
    """Libraries would otherwise start a thread for every core, in every worker."""
    names = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")
    return dict.fromkeys(names, str(threads))


class Worker:
    """The job's function, built in the worker on first use."""

    def __init__(self, build: Callable[[], Callable[[Any], Any]]) -> None:
        self._build = build
        self._work: Callable[[Any], Any] | None = None
        self._lock = threading.Lock()

    def call(self, item: Any) -> Any:
        with self._lock:
            try:
                self._work = self._work or self._build()
            except UserError as error:  # no input could be worked on
                raise Halt(*error.args) from None
        return self._work(item)


class Process(Protocol):
    def call(self, item: Any, timeout_s: float | None) -> Any: ...

    def kill(self) -> None: ...


class WorkerSlot:
    """A place for one worker. It is filled when first called, and again after each loss."""

    def __init__(self, start: Callable[[], Process]) -> None:
        self._start = start
        self._process: Process | None = None
        self._lock = threading.Lock()

    def call(self, item: Any, timeout_s: float | None) -> Any:
        with self._lock:
            process = self._process = self._process or self._start()
        try:
            return process.call(item, timeout_s)
        except WorkerLost:
            self.vacate(process)
            raise

    def vacate(self, only: Process | None = None) -> None:
        """Another thread may have met the same loss, and filled the post again."""
        with self._lock:
            if self._process and only in (None, self._process):
                self._process.kill()
                self._process = None
