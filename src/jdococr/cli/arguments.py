"""Translating what a user types into Hydra's override grammar, which rejects bare Japanese, spaces and brackets."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from os.path import lexists  # Unlike Path.exists, this accepts text of any length.
from typing import get_origin

from hydra._internal.utils import get_args_parser
from hydra.core.override_parser.types import Quote, QuotedString

from jdococr.cli.keys import Key, groups_of, keys_of, no_such_choice, no_such_key
from jdococr.errors import UserError

_OVERRIDE = re.compile(r"(\+{0,2}|~)([A-Za-z_][\w./@-]*)=(.*)", re.ASCII | re.DOTALL)
_SWEEP_FUNCTION = re.compile(r"(choice|range|glob|sort|shuffle)\(.*\)")


@dataclass(frozen=True)
class Arguments:
    flags: list[str]
    overrides: list[str]


def translate(verb: str, schema: type, argv: Sequence[str]) -> Arguments:
    parser = get_args_parser()
    parser.prog = f"jdococr {verb}"
    typed = parser.parse_intermixed_args(argv)
    flags = list(argv)
    keys = {key.name: key for key in keys_of(schema)}
    groups = list(groups_of(verb))
    paths, overrides = [], []
    for word in typed.overrides:
        flags.remove(word)
        match = _OVERRIDE.fullmatch(word)
        known = match and (match[2] in keys or match[2] in groups)
        if match is None or (not known and lexists(word)):
            paths.append(word)
        elif match[2] in keys:
            overrides.append(f"{match[1]}{match[2]}={_value(keys[match[2]], match[3], typed.multirun)}")
        elif match[2] in groups:
            overrides.append(_choice(verb, match[2], match[3]))
        elif match[1] or match[2].startswith(("hydra.", "hydra/", "model.stock.")):
            overrides.append(word)
        else:
            raise no_such_key(verb, match[2], [*groups, *keys])
    if paths and "paths" not in keys:
        raise UserError(f"{verb} takes only key=value, and '{paths[0]}' is not that; see jdococr {verb} --help")
    if paths:
        overrides.append(f"paths=[{','.join(_quoted(path) for path in paths)}]")
    return Arguments(flags, overrides)


def _choice(verb: str, group: str, value: str) -> str:
    if group == "recipe" or re.fullmatch(r"[\w,.+-]+", value, re.ASCII) or _SWEEP_FUNCTION.fullmatch(value):
        return f"{group}={value}"
    raise no_such_choice(verb, group, value)


def _value(key: Key, value: str, sweeping: bool) -> str:
    """Quote text so that Hydra takes it literally. Numbers, `null` and values that are already quoted pass through."""
    if get_origin(key.annotation) is list and "],[" not in value:  # Here, commas make a list and not a sweep.
        items = [value] if lexists(value) else filter(None, map(str.strip, value.strip("[]").split(",")))
        return f"[{','.join(_quoted(item) for item in items)}]"
    if key.annotation is not str:
        return value
    if lexists(value):
        return _quoted(value)
    if re.fullmatch(r"(['\"]).*\1", value, re.DOTALL) or (sweeping and _SWEEP_FUNCTION.fullmatch(value)):
        return value
    values = value.split(",") if sweeping and key.name != "out" else [value]
    return ",".join(value if value == "null" else _quoted(value) for value in values)


def _quoted(text: str) -> str:
    if lexists(text):  # In the name of a real file, `${...}` is not an interpolation.
        text = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
    return QuotedString(text, Quote.single).with_quotes()
