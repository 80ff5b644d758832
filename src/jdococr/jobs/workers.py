"""Worker processes that keep something costly between inputs, such as a browser, and are replaced when they die."""

import queue
from collections.abc import Callable
from types import TracebackType
from typing import Generic, Self, TypeVar

from jdococr.errors import Halt, UserError, require_extra
from jdococr.host import cores, host_memory_bytes
from jdococr.jobs.process import LocalProcess, Lost, Process, Resident
from jdococr.jobs.settings import BulkConfig

T = TypeVar("T")
R = TypeVar("R")
_ATTEMPTS = 3


class Workers(Generic[T, R]):
    """Call it from many threads. Each process starts when first needed, and calls `build` once for its function."""

    def __init__(
        self, build: Callable[[], Callable[[T], R]], config: BulkConfig, memory_bytes: int, timeout_s: float
    ) -> None:
        self._timeout_s, self._closed = timeout_s, False
        self._cluster = None
        self._processes: list[Process]
        if config.ray:
            require_extra("ray", "ray", "ray=")
            from jdococr.jobs.cluster import Cluster

            self._cluster = Cluster(config.ray)
            self._processes = [*self._cluster.processes(Resident(build), config.workers)]
        else:
            count = config.workers or max(1, min(cores(), host_memory_bytes() // memory_bytes))
            self._processes = [LocalProcess(Resident(build)) for _ in range(count)]
        self._idle: queue.LifoQueue[Process] = queue.LifoQueue()
        for process in self._processes:
            self._idle.put(process)

    def __len__(self) -> int:
        return len(self._processes)

    def __call__(self, item: T) -> R:
        process = self._idle.get()
        try:
            for _ in range(_ATTEMPTS):
                if self._closed:
                    raise Halt("the job was stopped")
                try:
                    return process.call(item, self._timeout_s)
                except Lost as lost:
                    fault = lost.args[0] if lost.args else None
                    process.kill()
            raise fault or UserError(
                f"a worker died or took over {self._timeout_s:.0f} s on this input {_ATTEMPTS} times; "
                "if memory is short, lower workers="
            )
        finally:
            self._idle.put(process)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._closed = True
        for process in self._processes:
            process.kill()
        if self._cluster:
            self._cluster.leave()
