"""One worker process on this machine."""

import os
import signal
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any, Protocol

import loky

# A worker has one core's worth of work, and libraries would each start a thread for every core.
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)


class Lost(Exception):
    """The process died or stopped answering. The input may be sound.

    A worker raises it too, to be replaced. Its argument is then the fault to report if that does not help.
    """


class Process(Protocol):
    def call(self, item: Any, timeout_s: float) -> Any:
        """Starts the process if there is none."""

    def kill(self) -> None: ...


class Resident:
    """What lives in a worker: the job's function, built there on first use."""

    def __init__(self, build: Callable[[], Callable[[Any], Any]]) -> None:
        self._build = build
        self._work: Callable[[Any], Any] | None = None

    def __call__(self, item: Any) -> Any:
        self._work = self._work or self._build()
        return self._work(item)


class LocalProcess:
    """loky, unlike multiprocessing, does not run the caller's script again, and kills a worker's children with it."""

    def __init__(self, resident: Resident) -> None:
        self._resident = resident
        self._running: tuple[loky.ProcessPoolExecutor, tempfile.TemporaryDirectory[str]] | None = None

    def call(self, item: Any, timeout_s: float) -> Any:
        if self._running is None:
            # Whatever the worker and its children leave in temporary files goes when it is killed.
            scratch = tempfile.TemporaryDirectory(prefix="jdococr-", ignore_cleanup_errors=True)
            # loky would take what a worker loads for a leak, and restart it.
            environment = ONE_THREAD | {"TMPDIR": scratch.name, "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
            pool = loky.ProcessPoolExecutor(
                1, initializer=_settle, initargs=(self._resident, os.getpid()), env=environment
            )
            self._running = pool, scratch
        try:
            return self._running[0].submit(_call, item).result(timeout_s)
        except (loky.BrokenProcessPool, loky.process_executor.ShutdownExecutorError, CancelledError, TimeoutError):
            raise Lost from None

    def kill(self) -> None:
        running, self._running = self._running, None
        if running:
            running[0].shutdown(kill_workers=True)
            running[1].cleanup()


_resident: Resident


def _settle(resident: Resident, parent: int) -> None:
    global _resident
    _resident = resident
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and is the parent's to answer
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    """A parent that is killed outright cannot stop its workers."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _call(item: Any) -> Any:
    return _resident(item)
