"""Settings whose annotations state their limits, such as `steps: Count` or `rule: Annotated[str, one_of(RULES)]`."""

import math
import typing
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields
from typing import Annotated, Any
from urllib.parse import urlsplit

from jdococr.errors import UserError, require_choice

# A check takes a setting's key and value, and raises if the value is not allowed.
Check = Callable[[str, Any], None]


def at_least(minimum: float, at_most: float = math.inf) -> Check:
    def check(key: str, value: float) -> None:
        if not (minimum <= value <= at_most and math.isfinite(value)):
            allowed = f"of at least {minimum}" if at_most == math.inf else f"from {minimum} to {at_most}"
            raise UserError(f"{key}={value} is out of range; give a number {allowed}")

    return check


def one_of(choices: Iterable[object]) -> Check:
    return lambda key, value: require_choice(key, value, list(choices))


def require_url(key: str, url: str) -> None:
    parts = urlsplit(url)
    if parts.username or parts.password or parts.query:
        raise UserError(f"{key} holds a password or a query; put the key in an environment variable, named by key_env=")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise UserError(f"{key}={url} is not a server's address; write it like http://localhost:8000/v1")


Count = Annotated[int, at_least(1)]
Natural = Annotated[int, at_least(0)]
NonNegative = Annotated[float, at_least(0)]
Share = Annotated[float, at_least(0, at_most=1)]
Url = Annotated[str, require_url]


class Checked:
    """The base of settings dataclasses. A class names its `section` for messages. None always passes."""

    key_prefix: str | None = ""

    def __init_subclass__(cls, section: str | None = "") -> None:
        """With `section=None`, the class is used under several keys, and its owner checks it under each."""
        cls.key_prefix = section

    def __post_init__(self) -> None:
        if self.key_prefix is not None:
            self.check_limits(self.key_prefix)

    def check_limits(self: Any, section: str) -> None:
        for field in fields(self):
            key, value = f"{section}.{field.name}".lstrip("."), getattr(self, field.name)
            if isinstance(value, Checked) and value.key_prefix is None:
                value.check_limits(key)
            for check in _checks_of(field.type) if value is not None else ():
                check(key, value)


def _checks_of(annotation: object) -> Iterator[Check]:
    for option in (annotation, *typing.get_args(annotation)):
        yield from getattr(option, "__metadata__", ())
