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
from jdococr.train.distributed.ranks import Ranks, destroy_group

# After one process has failed, the others get this long to close their logs.
_GRACE_S = 5


def spawn(work: Callable[[], None], count: int, nodes: Ranks, preemption: Preemption) -> None:
    """Run `work` in `count` new processes on each node, as a launcher would, and forward preemption signals to them."""
    numbers = {"WORLD_SIZE": count * nodes.count, "LOCAL_WORLD_SIZE": count, "MASTER_PORT": nodes.first(_free_port)}
    shared = {name: str(number) for name, number in numbers.items()} | {"MASTER_ADDR": nodes.address}
    errors = torch.multiprocessing.get_context("spawn").SimpleQueue()
    # A file lets all processes start at once. A pipe would wait for each to import torch and read the job.
    with tempfile.NamedTemporaryFile() as file:
        pickle.dump(work, file)
        file.flush()
        arguments = (count * nodes.rank, shared, Path(file.name), errors)
        started = torch.multiprocessing.spawn(_run_rank, arguments, count, join=False)
        try:
            while errors.empty() and not started.join(timeout=0.2, grace_period=_GRACE_S):
                if preemption.received:
                    for process in started.processes:
                        process.terminate()
        except ProcessExitedException as error:
            # A process that is still starting dies of the preemption signal, but it has nothing to lose.
            if errors.empty() and not preemption.received:
                how = f"was ended by {error.signal_name}" if error.signal_name else "failed"
                raise _process_error(error.error_index, how) from None
        if not errors.empty():
            first_error, deadline = errors.get(), time.monotonic() + _GRACE_S
            for process in started.processes:  # the others may be stuck in a collective, where no signal works
                process.join(max(0, deadline - time.monotonic()))
                process.kill()
            raise first_error


def _process_error(index: int, how: str) -> UserError:
    return UserError(f"process {index} {how}; the same command resumes from the last checkpoint")


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("", 0))
        return int(probe.getsockname()[1])


def _run_rank(local: int, first: int, shared: dict[str, str], work: Path, errors: "SimpleQueue[Exception]") -> None:
    # SIGINT tells a rank that its parent has died, but a shell starts a background job with that signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.environ.update(shared, RANK=str(first + local), LOCAL_RANK=str(local))
    torch.set_num_threads(max(1, torch.get_num_threads() // int(shared["LOCAL_WORLD_SIZE"])))
    try:
        pickle.loads(work.read_bytes())()
    except (UserError, OSError) as error:
        errors.put(UserError(*error.args) if isinstance(error, ReportedElsewhere) else error)
        sys.exit(1)
    except Exception:
        traceback.print_exc()
        errors.put(_process_error(local, "failed"))
        sys.exit(1)
    destroy_group()
