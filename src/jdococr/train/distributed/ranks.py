"""The processes that train together, and how they agree."""

import atexit
import faulthandler
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from accelerate import PartialState

from jdococr.errors import ReportedElsewhere, UserError
from jdococr.models.machine import Machine
from jdococr.train.distributed.nodes import this_node

T = TypeVar("T")
# The other ranks wait this long while one downloads or makes a data set, or scores a model.
_TIMEOUT = timedelta(hours=48)
_TEARDOWN_TIMEOUT_S = 60


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    count: int = 1
    # This many ranks share this machine.
    local_count: int = 1
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    # This process group runs on the CPU, so that agreeing never waits for a GPU's queue.
    group: Any = None
    # This is the first machine's address, for the processes that these ranks start.
    address: str = "127.0.0.1"

    @classmethod
    def join(cls, machine: Machine) -> "Ranks":
        """Join the processes that a launcher started, or the nodes that a scheduler gave, or else run alone."""
        if not machine.gpus:
            os.environ["DS_ACCELERATOR"] = "cpu"
        if not launched():
            if (node := this_node()) is None:
                return cls(device=machine.device)
            if not dist.is_initialized():  # the group lasts through the jobs of a sweep
                rendezvous = f"tcp://{node.address}:{node.port}"
                dist.init_process_group("gloo", rendezvous, _TIMEOUT, node.count, node.index)
                atexit.register(destroy_group)
            return cls(node.index, node.count, address=node.address)
        state = PartialState(cpu=not machine.gpus, backend="nccl" if machine.gpus else "gloo")
        local_count = int(os.environ.get("LOCAL_WORLD_SIZE", os.environ.get("LOCAL_SIZE", state.num_processes)))
        group = dist.new_group(backend="gloo", timeout=_TIMEOUT)
        atexit.register(destroy_group)
        return cls(state.process_index, state.num_processes, local_count, state.device, group)

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    def gather(self, value: T) -> list[T]:
        if self.count == 1:
            return [value]
        values: list[Any] = [None] * self.count
        dist.all_gather_object(values, value, self.group)
        return values

    def sum(self, number: float) -> float:
        total = torch.tensor([number], dtype=torch.float64)
        if self.count > 1:
            dist.all_reduce(total, group=self.group)
        return total.item()

    def together(self, work: Callable[[], T]) -> T:
        """Run `work` on every rank. If it fails on any, all raise, and each machine prints the error once."""
        message = None
        try:
            result = work()
        except UserError as error:
            message = str(error)
        if message := next(filter(None, self.gather(message)), None):
            raise UserError(message) if self.rank % self.local_count == 0 else ReportedElsewhere(message)
        return result

    def first(self, work: Callable[[], T]) -> T:
        """Run `work` on the first rank while the others wait. All get its result, or its error."""
        result: Any = self.gather(self.together(lambda: work() if self.is_first else None))[0]
        return result

    def say(self, text: str) -> None:
        if self.is_first:
            print(text, flush=True)


def launched() -> bool:
    """Return whether `torchrun`, `deepspeed` or `spawn` started this process as one of several."""
    return "RANK" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1


def destroy_group() -> None:
    """Destroy the process group, whose threads would abort the process if they outlived the interpreter.

    NCCL's teardown waits for the other ranks. If this one failed alone, they are waiting for it in a collective and
    never come. A watchdog then ends the process with status 1, so that its launcher stops the others.
    """
    if dist.is_initialized():
        with Path(os.devnull).open("w") as devnull:
            faulthandler.dump_traceback_later(_TEARDOWN_TIMEOUT_S, exit=True, file=devnull)
            dist.destroy_process_group()
            faulthandler.cancel_dump_traceback_later()
