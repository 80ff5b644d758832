"""Commands in processes of their own, set up as a launcher would. They fork from one that has done the importing."""

import atexit
import multiprocessing
import os
import signal
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from jdococr.runtime.files import read_log
from tests.servers import free_port

_FORKS = multiprocessing.get_context("forkserver")
_SLOW_IMPORTS = ["jdococr.train.distributed.zero", "peft", "tests.launch", "deepspeed.runtime.zero.muon.muon_optimizer"]
_FORKS.set_forkserver_preload(["jdococr.cli.compose", "jdococr.train.run", *_SLOW_IMPORTS])


class Launch:
    """A command whose processes each lead a group, as under a scheduler. `each` has more variables for each one."""

    def __init__(self, *words, ranks=1, each=None):
        shared = {"OMP_NUM_THREADS": "1", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
        each = each or [
            {"RANK": n, "LOCAL_RANK": n, "WORLD_SIZE": ranks, "LOCAL_WORLD_SIZE": ranks} for n in range(ranks)
        ]
        self._log = Path(tempfile.mkdtemp(prefix=".launch", dir=Path.cwd()), "output")
        self._log.touch()
        environments = [os.environ | {name: str(value) for name, value in (shared | own).items()} for own in each]
        self.processes = [_FORKS.Process(target=_run, args=(words, own, self._log)) for own in environments]
        for process in self.processes:
            process.start()

    @property
    def output(self):
        return self._log.read_text()

    def wait(self, seconds=240):
        """Return the exit codes, with None for any process that hangs."""
        deadline = time.monotonic() + seconds
        for process in self.processes:
            process.join(max(0, deadline - time.monotonic()))
        return [process.exitcode for process in self.processes]

    def succeeds(self):
        with self:
            assert set(self.wait()) == {0}, self.output[-4000:]
        return self.output

    def wait_until(self, condition):
        while not condition():
            assert all(process.is_alive() for process in self.processes), self.output[-4000:]
            time.sleep(0.001)

    def wait_for_step(self, folder, step):
        self.wait_until(lambda: len(read_log(folder / "metrics.jsonl")) >= step)

    def signal(self, number, rank=None):
        for process in self.processes if rank is None else [self.processes[rank]]:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, number)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.signal(signal.SIGKILL)
        self.wait()


def fail_or_wait(error):
    """Act as ranks over NCCL may: one is stuck in a collective, ignoring signals; the other fails but cannot exit."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if os.environ["RANK"] == "0":
        time.sleep(999)
    atexit.register(time.sleep, 999)
    raise error


def _run(words, environment, log):
    import torch

    from jdococr.cli.main import main

    os.setpgrp()
    os.environ.clear()
    os.environ.update(environment)
    torch.set_num_threads(1)
    with log.open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    main(words=[str(word) for word in words])
