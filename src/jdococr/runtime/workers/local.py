"""A worker on this machine. Run as a program, this module is its side of the pipe.

An executor would run the caller's script again, and give a process only one input at a time.
"""

import itertools
import os
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from multiprocessing.pool import ThreadPool
from typing import Any

import cloudpickle
import psutil

from jdococr.errors import UserError, first_line
from jdococr.runtime.workers.process import Worker, WorkerLost


class LocalProcess:
    def __init__(self, build: Callable[[], Any], at_once: int, environment: dict[str, str]) -> None:
        # Whatever the worker and its children leave in temporary files goes when it is killed.
        self._scratch = tempfile.TemporaryDirectory(prefix="jdococr-", ignore_cleanup_errors=True)
        self._pipe, theirs = Pipe()
        with theirs:
            self._process = psutil.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno()), str(at_once)],
                stdin=subprocess.DEVNULL,
                env=os.environ | environment | {"TMPDIR": self._scratch.name, "PYTHONPATH": os.pathsep.join(sys.path)},
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is the parent's to answer
            )
        self._waiting: dict[int, Future[Any]] = {}
        self._tickets, self._sending, self._ended = itertools.count(), threading.Lock(), False
        with suppress(OSError):
            self._pipe.send_bytes(cloudpickle.dumps(build))
        threading.Thread(target=self._listen, daemon=True).start()

    def call(self, item: Any, timeout_s: float | None) -> Any:
        ticket = next(self._tickets)
        answer = self._waiting[ticket] = Future()
        try:
            with self._sending:
                if self._ended:
                    raise WorkerLost
                self._pipe.send((ticket, item))
            result, error = answer.result(timeout_s)
        except OSError:  # a timeout is one too
            raise WorkerLost from None
        if error:
            raise error
        return result

    def kill(self) -> None:
        with suppress(psutil.NoSuchProcess):
            for process in [self._process, *self._process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        self._process.wait()
        self._scratch.cleanup()

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                ticket, outcome = self._pipe.recv()
                self._waiting.pop(ticket).set_result(outcome)
        with self._sending:
            self._ended = True
            self._pipe.close()
        for answer in list(self._waiting.values()):
            answer.set_result((None, WorkerLost()))


def _serve(pipe: Connection, at_once: int) -> None:
    resident, sending = Worker(cloudpickle.loads(pipe.recv_bytes())), threading.Lock()

    def answer(ticket: int, item: Any) -> None:
        try:
            outcome: tuple[Any, Exception | None] = resident.call(item), None
        except (UserError, WorkerLost) as error:
            outcome = None, error
        except Exception as error:  # it may not survive pickling
            outcome = None, RuntimeError(f"{type(error).__name__}: {first_line(error)}\n{traceback.format_exc()}")
        with sending:
            pipe.send((ticket, outcome))

    threads = ThreadPool(at_once)
    with suppress(EOFError, OSError):
        while True:
            threads.apply_async(answer, pipe.recv(), error_callback=lambda _: os._exit(1))
    os._exit(0)  # the parent has gone, perhaps killed outright


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])), int(sys.argv[2]))
