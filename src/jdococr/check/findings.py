"""A line of the report."""

from collections.abc import Sequence
from dataclasses import dataclass

FINE, NOTE, FAULT = "ok", "note", "FAULT"
_SHOWN = 10


@dataclass(frozen=True)
class Finding:
    topic: str
    # A fault spoils training or a score. A note may be just as the user means it.
    level: str
    summary: str
    cases: Sequence[str] = ()

    def __str__(self) -> str:
        rest = [f"and {len(self.cases) - _SHOWN:,} more"] * (len(self.cases) > _SHOWN)
        return "\n        ".join([f"{self.level:6}{self.topic}: {self.summary}", *self.cases[:_SHOWN], *rest])


def counted(topic: str, level: str, cases: Sequence[str], what: str, otherwise: str) -> Finding:
    return Finding(topic, level, f"{len(cases):,} {what}", cases) if cases else Finding(topic, FINE, otherwise)
