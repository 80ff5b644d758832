"""A scheduler's warning that the job is about to be killed, held back until a checkpoint is written."""

import signal
import threading
from typing import Any, Self

# Slurm and PBS send TERM. Slurm's --signal is usually USR1, and submitit's is USR2.
_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGUSR1", "SIGUSR2")]


class Preemption:
    def __init__(self) -> None:
        # The signal, or 0.
        self.received = 0
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            self._handlers = {number: signal.signal(number, self._note) for number in _SIGNALS}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)

    def pass_on(self, number: int) -> None:
        """To whoever was listening before. That is how submitit comes to requeue the job."""
        if callable(handler := self._handlers.get(number)):
            handler(number, None)

    def _note(self, number: int, _: object) -> None:
        self.received = self.received or number


def ignore_notices(*_: object) -> None:
    """For a loader process. A scheduler signals every process, and the step under way still needs its pages."""
    for number in _SIGNALS:
        signal.signal(number, signal.SIG_IGN)
