"""Faults that a user can put right, each told in one sentence."""

import difflib
import importlib.util
from collections.abc import Iterable, Sequence


class UserError(Exception):
    """Names what is wrong and the way out. The command line prints it without a traceback."""


class ReportedElsewhere(UserError):
    """A fault that several processes share, and another of them reports."""


class Halt(UserError):
    """A fault that every remaining input would meet too, so a bulk job stops instead of recording it for each."""


def require_extra(extra: str, module: str, purpose: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise Halt(
            f"{purpose} needs packages that are not installed; in jdococr's folder, run pip install '.[{extra}]'"
        )


def nearest(word: str, choices: Iterable[str]) -> str:
    """The choice that `word` was most likely meant to be; for dotted keys, the last part counts too."""

    def likeness(choice: str) -> float:
        pairs = ((word, choice), (word.rpartition(".")[2], choice.rpartition(".")[2]))
        return sum(difflib.SequenceMatcher(None, a.lower(), b.lower()).ratio() for a, b in pairs)

    return max(choices, key=likeness)


def require_choice(key: str, value: object, choices: Sequence[object]) -> None:
    if value not in choices:
        names = [str(choice) for choice in choices]
        raise UserError(
            f"{key}={value} is not known; did you mean {key}={nearest(str(value), names)}? "
            f"(choices: {', '.join(names)})"
        )


def require_at_least(minimum: float, section: str, settings: object, *names: str) -> None:
    """Check the named numbers of `settings`; None stands for a default and passes."""
    for name in names:
        value = getattr(settings, name)
        if value is not None and not minimum <= value < float("inf"):
            key = f"{section}.{name}" if section else name
            raise UserError(f"{key}={value} is out of range; give a number of at least {minimum}")


def require_share(section: str, settings: object, *names: str) -> None:
    for name in names:
        if not 0 <= (value := getattr(settings, name)) <= 1:
            key = f"{section}.{name}" if section else name
            raise UserError(f"{key}={value} is out of range; give a share from 0 to 1")


def first_line(error: BaseException) -> str:
    """A library's complaint, short enough to quote inside one of our sentences."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")


def and_more(names: Sequence[str], shown: int = 3) -> str:
    rest = len(names) - shown
    return ", ".join(names[:shown]) + (f" and {rest:,} more" if rest > 0 else "")
