"""A cache of the models' answers, keyed by request, so that no job pays twice for the same answer."""

from collections.abc import Callable
from pathlib import Path

from jdococr.runtime.client import Refused
from jdococr.runtime.files import atomic_file, cache_folder, digest


def cache_path(request: object) -> Path:
    name = digest(request)
    return cache_folder("answers") / name[:2] / name[2:]


def cached(request: object, ask: Callable[[], bytes]) -> Path:
    """Return the file with the answer, and call `ask` if there is none. A refusal is cached as an empty file."""
    path = cache_path(request)
    if not path.exists():
        try:
            answer = ask()
        except Refused:
            answer = b""
        with atomic_file(path, shared=True) as file:
            file.write(answer)
    if not path.stat().st_size:
        raise Refused("the model's server declined the request")
    return path
