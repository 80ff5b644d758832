"""What models have answered, kept by the request, so that no job pays twice for the same thing."""

from collections.abc import Callable
from pathlib import Path

from jdococr.runtime.client import Refused
from jdococr.runtime.files import atomic_file, cache_folder, digest


def answer_file(request: object) -> Path:
    name = digest(request)
    return cache_folder("answers") / name[:2] / name[2:]


def cached(request: object, ask: Callable[[], bytes]) -> Path:
    """The file that holds the answer. A refusal is an answer too, and is kept as an empty file."""
    path = answer_file(request)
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
