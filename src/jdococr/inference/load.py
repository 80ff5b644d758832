"""Choosing the system that a command's settings name."""

from copy import copy
from dataclasses import replace

from jdococr.inference.served import ServedSystem
from jdococr.inference.system import ReadingConfig, System
from jdococr.models.settings import ModelSettings


def load_system(config: ReadingConfig) -> System:
    """`engine=auto` is the built-in reader, unless a setting under `model` is given."""
    if config.engine.name == "auto":
        config = copy(config)
        name = "builtin" if config.model == ModelSettings() or config.engine.weights else "transformers"
        config.engine = replace(config.engine, name=name)
    if config.engine.name == "server":
        return ServedSystem(config)
    if config.engine.name == "builtin":
        from jdococr.inference.builtin import BuiltinSystem

        return BuiltinSystem(config)
    from jdococr.inference.local import LocalSystem  # torch takes seconds to import, and a server does not need it.

    return LocalSystem(config)
