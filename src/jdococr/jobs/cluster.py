"""Worker processes on a Ray cluster. Results come back to this process, which alone writes files."""

import logging
import os
from typing import Any

import ray

from jdococr.errors import Halt, UserError, first_line
from jdococr.jobs.process import ONE_THREAD, Lost, Resident


class Cluster:
    def __init__(self, address: str) -> None:
        # A program that has joined a cluster itself keeps it.
        self._joined = not ray.is_initialized()
        if self._joined:
            os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
            own = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"} if address == "local" else {}
            try:
                ray.init(address, logging_level=logging.ERROR, **own)
            except (ConnectionError, ValueError) as error:
                raise Halt(f"ray={address}: no cluster answers ({first_line(error)}); check `ray status`") from None

    def processes(self, resident: Resident, asked: int | None) -> list["RayProcess"]:
        """An actor beyond the free cores would wait for ever."""
        free = int(ray.available_resources().get("CPU", 0))
        if not free:
            self.leave()
            raise Halt("the Ray cluster has no free core; check `ray status`")
        return [RayProcess(resident) for _ in range(min(asked or free, free))]

    def leave(self) -> None:
        if self._joined:
            ray.shutdown()


class RayProcess:
    def __init__(self, resident: Resident) -> None:
        self._resident = resident
        self._actor: Any = None

    def call(self, item: Any, timeout_s: float) -> Any:
        self._actor = self._actor or _Actor.options(runtime_env={"env_vars": ONE_THREAD}).remote(self._resident)
        try:
            return ray.get(self._actor.call.remote(item), timeout=timeout_s)
        except ray.exceptions.RayTaskError as error:
            raise (error.cause if isinstance(error.cause, UserError | Lost) else error) from None
        except ray.exceptions.RayError:
            raise Lost from None

    def kill(self) -> None:
        actor, self._actor = self._actor, None
        if actor:
            ray.kill(actor)


class _Host:
    def __init__(self, resident: Resident) -> None:
        self._resident = resident

    def call(self, item: Any) -> Any:
        return self._resident(item)


_Actor = ray.remote(num_cpus=1)(_Host)
