"""Starting a process for each GPU, on one machine or on each of several."""

import os
import pickle
import signal
import socket
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from multiprocessing.queues import SimpleQueue
from pathlib import Path

import torch
from torch.multiprocessing import ProcessExitedException

from jdococr.errors import ReportedElsewhere, UserError
from jdococr.train.distributed.preemption import Preemption
from jdococr.train.distributed.ranks import Ranks, leave

# After one process has failed, the others get this long to close their logs.
_GRACE_S = 5


def spawn(work: Callable[[], None], count: int, nodes: Ranks, preemption: Preemption) -> None:
    """Do `work` in `count` new processes on each node, as a launcher would, and hand any notice on to them."""
    numbers = {"WORLD_SIZE": count * nodes.count, "LOCAL_WORLD_SIZE": count, "MASTER_PORT": nodes.first(_free_port)}
    shared = {name: str(number) for name, number in numbers.items()} | {"MASTER_ADDR": nodes.address}
    failures = torch.multiprocessing.get_context("spawn").SimpleQueue()
    # Through a pipe, each process would have to import torch and read all this before the next could start.
    with tempfile.NamedTemporaryFile() as file:
        pickle.dump(work, file)
        file.flush()
        arguments = (count * nodes.rank, shared, Path(file.name), failures)
        started = torch.multiprocessing.spawn(_as_rank, arguments, count, join=False)
        try:
            while failures.empty() and not started.join(timeout=0.2, grace_period=_GRACE_S):
                if preemption.received:
                    for process in started.processes:
                        process.terminate()
        except ProcessExitedException as error:
            # One that is still starting cannot hear a notice, and has nothing to lose.
            if failures.empty() and not preemption.received:
                how = f"was ended by {error.signal_name}" if error.signal_name else "failed"
                raise _lost(error.error_index, how) from None
        if not failures.empty():
            failure, deadline = failures.get(), time.monotonic() + _GRACE_S
            for process in started.processes:  # the others may be waiting in a collective, and hear no signal
                process.join(max(0, deadline - time.monotonic()))
                process.kill()
            raise failure


def _lost(index: int, how: str) -> UserError:
    return UserError(f"process {index} {how}; the same command resumes from the last checkpoint")


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("", 0))
        return int(probe.getsockname()[1])


def _as_rank(local: int, first: int, shared: dict[str, str], work: Path, failures: "SimpleQueue[Exception]") -> None:
    # This is how it hears that the parent has died. A shell starts a background job with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.environ.update(shared, RANK=str(first + local), LOCAL_RANK=str(local))
    torch.set_num_threads(max(1, torch.get_num_threads() // int(shared["LOCAL_WORLD_SIZE"])))
    try:
        pickle.loads(work.read_bytes())()
    except (UserError, OSError) as error:
        failures.put(UserError(*error.args) if isinstance(error, ReportedElsewhere) else error)
        sys.exit(1)
    except Exception:
        traceback.print_exc()
        failures.put(_lost(local, "failed"))
        sys.exit(1)
    leave()
