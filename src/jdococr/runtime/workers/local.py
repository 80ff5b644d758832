"""A worker on this machine. When it is run as a program, this module is the worker's end of the pipe.

A `ProcessPoolExecutor` would run the caller's script again, and would give a process only one input at a time.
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
        # The temporary files of the worker and its children are removed when it is killed.
        self._scratch = tempfile.TemporaryDirectory(prefix="jdococr-", ignore_cleanup_errors=True)
        self._pipe, child_end = Pipe()
        with child_end:
            self._process = psutil.Popen(
                [sys.executable, "-P", "-m", __name__, str(child_end.fileno()), str(at_once)],
                stdin=subprocess.DEVNULL,
                env=os.environ | environment | {"TMPDIR": self._scratch.name, "PYTHONPATH": os.pathsep.join(sys.path)},
                pass_fds=[child_end.fileno()],
                start_new_session=True,  # Only the parent handles Ctrl-C.
            )
        self._waiting: dict[int, Future[Any]] = {}
        self._request_ids, self._sending, self._ended = itertools.count(), threading.Lock(), False
        with suppress(OSError):
            self._pipe.send_bytes(cloudpickle.dumps(build))
        threading.Thread(target=self._listen, daemon=True).start()

    def call(self, item: Any, timeout_s: float | None) -> Any:
        request_id = next(self._request_ids)
        answer = self._waiting[request_id] = Future()
        try:
            with self._sending:
                if self._ended:
                    raise WorkerLost
                self._pipe.send((request_id, item))
            result, error = answer.result(timeout_s)
        except OSError:  # A timeout is an OSError too.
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
                request_id, outcome = self._pipe.recv()
                self._waiting.pop(request_id).set_result(outcome)
        with self._sending:
            self._ended = True
            self._pipe.close()
        for answer in list(self._waiting.values()):
            answer.set_result((None, WorkerLost()))


def _serve(pipe: Connection, at_once: int) -> None:
    worker, sending = Worker(cloudpickle.loads(pipe.recv_bytes())), threading.Lock()

    def answer(request_id: int, item: Any) -> None:
        try:
            outcome: tuple[Any, Exception | None] = worker.call(item), None
        except (UserError, WorkerLost) as error:
            outcome = None, error
        except Exception as error:  # The exception itself may not be picklable.
            outcome = None, RuntimeError(f"{type(error).__name__}: {first_line(error)}\n{traceback.format_exc()}")
        with sending:
            pipe.send((request_id, outcome))

    threads = ThreadPool(at_once)
    with suppress(EOFError, OSError):
        while True:
            threads.apply_async(answer, pipe.recv(), error_callback=lambda _: os._exit(1))
    os._exit(0)  # The parent has gone, and may have been killed.


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])), int(sys.argv[2]))
