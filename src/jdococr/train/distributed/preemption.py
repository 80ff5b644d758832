"""Preemption: a scheduler's signal that the job will soon be killed. It is held until a checkpoint is written."""

import signal
import threading
from typing import Any, Self

# Slurm and PBS send TERM. Slurm's --signal is usually USR1, and submitit's is USR2.
_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGUSR1", "SIGUSR2")]


class Preemption:
    def __init__(self) -> None:
        # This is the number of the first signal, or 0 if none has come.
        self.received = 0
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            self._handlers = {number: signal.signal(number, self._record) for number in _SIGNALS}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)

    def forward(self, number: int) -> None:
        """Call the handler that was installed before ours. That is how submitit requeues the job."""
        if callable(handler := self._handlers.get(number)):
            handler(number, None)

    def _record(self, number: int, _: object) -> None:
        self.received = self.received or number


def ignore_preemption(*_: object) -> None:
    """Keep a loader process alive. A scheduler signals every process, and the current step still needs its pages."""
    for number in _SIGNALS:
        signal.signal(number, signal.SIG_IGN)
