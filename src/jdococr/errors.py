"""Errors that a user can fix. Each message is one sentence."""

import difflib
import importlib.util
from collections.abc import Iterable, Sequence


class UserError(Exception):
    """The message says what is wrong and how to fix it. The command line prints it without a traceback."""


class ReportedElsewhere(UserError):
    """An error that several processes share, and that another of them reports."""


class Halt(UserError):
    """An error that every remaining input would meet too, so a bulk job stops instead of recording it for each."""


def require_extra(extra: str, module: str, purpose: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise Halt(
            f"{purpose} needs packages that are not installed; in jdococr's folder, run pip install '.[{extra}]'"
        )


def nearest(word: str, choices: Iterable[str]) -> str:
    """Return the choice that is most similar to `word`. For dotted keys, the last part counts too."""

    def similarity(choice: str) -> float:
        pairs = ((word, choice), (word.rpartition(".")[2], choice.rpartition(".")[2]))
        return sum(difflib.SequenceMatcher(None, a.lower(), b.lower()).ratio() for a, b in pairs)

    return max(choices, key=similarity)


def require_choice(key: str, value: object, choices: Sequence[object]) -> None:
    if value not in choices:
        names = [str(choice) for choice in choices]
        raise UserError(
            f"{key}={value} is not known; did you mean {key}={nearest(str(value), names)}? "
            f"(choices: {', '.join(names)})"
        )


def first_line(error: BaseException) -> str:
    """Return the first line of a library's error, to quote inside one of our messages."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")


def and_more(names: Sequence[str], shown: int = 3) -> str:
    rest = len(names) - shown
    return ", ".join(names[:shown]) + (f" and {rest:,} more" if rest > 0 else "")
