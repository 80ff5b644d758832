"""Choosing the system that a command's settings name."""

from jdococr.inference.served import ServedSystem
from jdococr.inference.system import ReadingConfig, System


def load_system(config: ReadingConfig) -> System:
    if config.engine.name == "server":
        return ServedSystem(config)
    from jdococr.inference.local import LocalSystem  # torch takes seconds to import, and a server does not need it.

    return LocalSystem(config)
