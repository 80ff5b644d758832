"""Workers on a Ray cluster. Results come back to this process, which alone writes files."""

import logging
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import ray

from jdococr.errors import Halt, UserError, first_line
from jdococr.runtime.workers.process import Worker, WorkerLost, WorkerNeeds, WorkerSlot, thread_limits


class Cluster:
    def __init__(self, address: str) -> None:
        # If the calling program has joined a cluster itself, we use that one and stay connected afterwards.
        self._joined = not ray.is_initialized()
        if self._joined:
            os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
            options = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"} if address == "local" else {}
            try:
                ray.init(address, logging_level=logging.ERROR, **options)
            except (ConnectionError, ValueError) as error:
                raise Halt(f"ray={address}: no cluster answers ({first_line(error)}); check `ray status`") from None

    def slots(self, build: Callable[[], Any], needs: WorkerNeeds, requested: int | None) -> list[WorkerSlot]:
        """Return no more slots than the cluster has room for, because a further actor would wait for ever."""
        on_gpus = needs.device and "GPU" in ray.cluster_resources()
        free = int(ray.available_resources().get("GPU" if on_gpus else "CPU", 0))
        if not free:
            self.leave()
            raise Halt(f"the Ray cluster has no free {'GPU' if on_gpus else 'core'}; check `ray status`")
        machines = [
            int(node["Resources"]["CPU"]) for node in ray.nodes() if node["Alive"] and "CPU" in node["Resources"]
        ]
        cores = min(free, *machines, free // (requested or 1) or 1) if needs.device and not on_gpus else 1
        options = {
            "num_cpus": 0 if on_gpus else cores,
            "num_gpus": int(on_gpus),
            "max_concurrency": needs.at_once,
            "runtime_env": {"env_vars": thread_limits(cores)},
        }
        return [WorkerSlot(partial(_Actor, build, options)) for _ in range(min(requested or free, free // cores))]

    def leave(self) -> None:
        if self._joined:
            ray.shutdown()


class _Actor:
    def __init__(self, build: Callable[[], Any], options: dict[str, Any]) -> None:
        self._handle = ray.remote(**options)(Worker).remote(build)

    def call(self, item: Any, timeout_s: float | None) -> Any:
        try:
            return ray.get(self._handle.call.remote(item), timeout=timeout_s)
        except ray.exceptions.RayTaskError as error:
            raise (error.cause if isinstance(error.cause, UserError | WorkerLost) else error) from None
        except ray.exceptions.RayError:
            raise WorkerLost from None

    def kill(self) -> None:
        ray.kill(self._handle)
