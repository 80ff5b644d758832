"""A worker process: the resources it needs, the function it runs, and the slot that restarts it."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from jdococr.errors import Halt, UserError


class WorkerLost(Exception):
    """The process died or stopped answering. The input itself may be fine.

    A worker may also raise this to get itself restarted. Its argument is then the error to report if that fails too.
    """


@dataclass(frozen=True)
class WorkerNeeds:
    """The resources that each worker needs."""

    memory_bytes: int = 1
    # A worker that spends longer on one input counts as hung.
    timeout_s: float | None = None
    # It works on this many inputs together, each in a thread.
    at_once: int = 1
    # A worker that holds a model takes a GPU of its own. Without GPUs, it takes all the machine's cores.
    device: bool = False


def thread_limits(threads: int) -> dict[str, str]:
    """Return variables that limit threads. Libraries would otherwise start one for every core in every worker."""
    names = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")
    return dict.fromkeys(names, str(threads))


class Worker:
    """Builds the job's function on first use, inside the worker process, and then calls it."""

    def __init__(self, build: Callable[[], Callable[[Any], Any]]) -> None:
        self._build = build
        self._work: Callable[[Any], Any] | None = None
        self._lock = threading.Lock()

    def call(self, item: Any) -> Any:
        with self._lock:
            try:
                self._work = self._work or self._build()
            except UserError as error:  # No input could be worked on, so the job stops.
                raise Halt(*error.args) from None
        return self._work(item)


class Process(Protocol):
    def call(self, item: Any, timeout_s: float | None) -> Any: ...

    def kill(self) -> None: ...


class WorkerSlot:
    """Starts its worker process on the first call, and again after the process is lost."""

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
            self.stop(process)
            raise

    def stop(self, only: Process | None = None) -> None:
        """Kill the process. With `only`, leave it running if another thread has already replaced that one."""
        with self._lock:
            if self._process and only in (None, self._process):
                self._process.kill()
                self._process = None
