"""The keys that a verb takes, read from its schema."""

import inspect
import re
import typing
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, is_dataclass

from jdococr.errors import UserError, nearest
from jdococr.runtime.bundled import CONF, RECIPES

# The recipes in each of these folders are for one verb. The others are for `train` and `experiment`.
_RECIPE_VERBS = {"corpus": "study", "figures": "finder", "reader": "train_reader"}
# Help leaves out these keys, because the command line or a model family's YAML file fills them in.
INTERNAL = ("paths", "sweep", "model.stock", "synth.out", "synth.sweep", "synth.confirm")


@dataclass(frozen=True)
class Key:
    name: str
    # For a field of type `X | None`, this is X.
    annotation: type
    default: object
    owner: type

    @property
    def comment(self) -> str:
        """Return the comment above the field, which is its help text."""
        field = re.compile(rf"((?:^ *# .*\n)*) +{self.name.rpartition('.')[2]}:", re.MULTILINE)
        found = (field.search(inspect.getsource(owner)) for owner in self.owner.__mro__[:-1])
        return " ".join(line.strip("# ") for line in next(match for match in found if match)[1].splitlines())


def keys_of(schema: type, prefix: str = "", section: object = None) -> Iterator[Key]:
    """Yield the keys of `schema`, including nested ones. The values in `section` override the class's defaults."""
    hints = typing.get_type_hints(schema)
    for field in fields(schema):
        hint, name = hints[field.name], prefix + field.name
        default = field.default_factory() if callable(field.default_factory) else field.default
        default = getattr(section, field.name, default)
        if is_dataclass(hint) and isinstance(hint, type):
            yield from keys_of(hint, f"{name}.", default)
        else:
            options = typing.get_args(hint)
            yield Key(name, options[0] if type(None) in options else hint, default, schema)


def no_such_key(verb: str, typed: str, names: Iterable[str]) -> UserError:
    suggestion = nearest(typed, (name for name in names if name not in INTERNAL))
    return UserError(f"{verb} has no key '{typed}'; did you mean {suggestion}?")


def no_such_choice(verb: str, group: str, value: str) -> UserError:
    fix = f"did you mean {group}.path={value}?" if value else f"see jdococr {verb} --help"
    return UserError(f"{group}= takes only a built-in name; {fix}")


def groups_of(verb: str) -> dict[str, list[str]]:
    """Return the verb's config groups, which select a file in `conf/` or `recipes/`, each with its choices."""
    defaults = (CONF / f"{verb}.yaml").read_text(encoding="utf-8")
    return {group: choices_of(group, verb) for group in re.findall(r"^  - (\w+):", defaults, re.MULTILINE)}


def choices_of(group: str, verb: str) -> list[str]:
    folder = RECIPES if group == "recipe" else CONF / group
    names = sorted(file.relative_to(folder).with_suffix("").as_posix() for file in folder.rglob("*.yaml"))
    if group != "recipe":
        return names
    wanted = verb if verb in _RECIPE_VERBS.values() else None
    return [name for name in names if _RECIPE_VERBS.get(name.partition("/")[0]) == wanted]
