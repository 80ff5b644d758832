"""The findings that `check` prints, one for each line of its report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

OK, NOTE, ERROR = "ok", "note", "ERROR"
_MAX_CASES = 10


@dataclass(frozen=True)
class Finding:
    topic: str
    # An error would harm training or a score. A note points at something that the user may have intended.
    level: str
    summary: str
    cases: Sequence[str] = ()

    def __str__(self) -> str:
        rest = [f"and {len(self.cases) - _MAX_CASES:,} more"] * (len(self.cases) > _MAX_CASES)
        return "\n        ".join([f"{self.level:6}{self.topic}: {self.summary}", *self.cases[:_MAX_CASES], *rest])


def summarise(topic: str, level: str, cases: Sequence[str], problem: str, if_none: str = "") -> Iterator[Finding]:
    """Yield a finding that counts the cases. If there are none, yield `if_none` as a pass, or else nothing."""
    if cases:
        yield Finding(topic, level, f"{len(cases):,} {problem}", cases)
    elif if_none:
        yield Finding(topic, OK, if_none)
