"""Worker processes that keep something costly between inputs, such as a browser or a model."""

import os
import queue
import threading
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any, Generic, Self, TypeVar

from jdococr.errors import Halt, UserError, require_extra
from jdococr.runtime.host import cores, host_memory_bytes
from jdococr.runtime.settings import BulkConfig
from jdococr.runtime.workers.local import LocalProcess
from jdococr.runtime.workers.process import WorkerLost, WorkerNeeds, WorkerSlot, thread_limits

T = TypeVar("T")
R = TypeVar("R")
_ATTEMPTS = 3


class WorkerPool(Generic[T, R]):
    """Call the pool from `capacity` threads. Each process calls `build` once, to get the function that it runs."""

    def __init__(
        self, build: Callable[[], Callable[[T], R]], config: BulkConfig, needs: WorkerNeeds, gpus: int | None = None
    ) -> None:
        self._timeout_s, self._closed = needs.timeout_s, False
        self._cluster = None
        if config.ray:
            require_extra("ray", "ray", "ray=")
            from jdococr.runtime.workers.cluster import Cluster

            self._cluster = Cluster(config.ray)
            self._slots = self._cluster.slots(build, needs, config.workers)
        else:
            self._slots = _local_slots(build, needs, config.workers, gpus)
        self.capacity = len(self._slots) * needs.at_once
        self._idle: queue.SimpleQueue[WorkerSlot] = queue.SimpleQueue()
        for slot in self._slots * needs.at_once:
            self._idle.put(slot)
        self._last_attempts = threading.Lock()

    def __call__(self, item: T) -> R:
        slot = self._idle.get()
        try:
            for attempt in range(1, _ATTEMPTS + 1):
                # An input that kills its worker takes others with it, so last attempts are made one at a time.
                with self._last_attempts if attempt == _ATTEMPTS else nullcontext():
                    if self._closed:
                        raise Halt("the job was stopped")
                    try:
                        result: R = slot.call(item, self._timeout_s)
                        return result
                    except WorkerLost as lost:
                        error = lost.args[0] if lost.args else None
            raise error or UserError(
                f"a worker died or hung on this {_ATTEMPTS} times; if memory is short, lower workers="
            )
        finally:
            self._idle.put(slot)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        for slot in self._slots:
            slot.stop()
        if self._cluster:
            self._cluster.leave()


def _local_slots(
    build: Callable[[], Any], needs: WorkerNeeds, requested: int | None, gpus: int | None
) -> list[WorkerSlot]:
    if needs.device and gpus is None:
        import torch  # It takes a second to import, and a job with no model does not need it.

        gpus = torch.cuda.device_count()
    if needs.device and gpus:
        listed = os.environ.get("CUDA_VISIBLE_DEVICES")
        visible = listed.split(",") if listed else map(str, range(gpus))
        environments = [{"CUDA_VISIBLE_DEVICES": gpu.strip()} for gpu in visible][: min(requested or gpus, gpus)]
    else:
        environments = [{}] * (
            requested or (1 if needs.device else max(1, min(cores(), host_memory_bytes() // needs.memory_bytes)))
        )
    threads = thread_limits(max(1, cores() // len(environments)) if needs.device and not gpus else 1)
    return [
        WorkerSlot(partial(LocalProcess, build, needs.at_once, threads | environment)) for environment in environments
    ]
