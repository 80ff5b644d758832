"""The keys that a verb takes, read from its schema."""

import inspect
import re
import typing
from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass

from jdococr.bundled import CONF

# These are filled in by the command line itself, or by a family's file.
INTERNAL = ("paths", "sweep", "model.stock")


@dataclass(frozen=True)
class Key:
    name: str
    # Without the None that may stand for a default.
    kind: type
    default: object
    owner: type

    @property
    def comment(self) -> str:
        """The comment above the field is its documentation."""
        field = re.compile(rf"((?:^ *# .*\n)*) +{self.name.rpartition('.')[2]}:", re.MULTILINE)
        found = (field.search(inspect.getsource(owner)) for owner in self.owner.__mro__[:-1])
        return " ".join(line.strip("# ") for line in next(match for match in found if match)[1].splitlines())


def keys_of(schema: type, prefix: str = "") -> Iterator[Key]:
    hints = typing.get_type_hints(schema)
    for field in fields(schema):
        hint, name = hints[field.name], prefix + field.name
        if is_dataclass(hint) and isinstance(hint, type):
            yield from keys_of(hint, f"{name}.")
        else:
            options = typing.get_args(hint)
            yield Key(name, options[0] if type(None) in options else hint, field.default, schema)


def groups_of(schema: type) -> dict[str, list[str]]:
    """The keys that choose a file in `conf/`, and their choices."""
    folders = [CONF / field.name for field in fields(schema)]
    return {folder.name: sorted(file.stem for file in folder.glob("*.yaml")) for folder in folders if folder.is_dir()}
