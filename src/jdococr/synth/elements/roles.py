"""The model for each role. Answers are cached by request, so that no job pays twice for the same answer."""

import hashlib
import io
import json
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from PIL import Image

from jdococr.errors import Halt, UserError, and_more
from jdococr.pages.images import picture_at, read_image
from jdococr.runtime.client import Client
from jdococr.runtime.files import atomic_file, cache_folder, digest
from jdococr.runtime.replies import Answer, Refused
from jdococr.synth.settings import ModelRoles, Served

PAPER_MODELS = {
    "writer": "llm-jp/llm-jp-3.1-13b-instruct4",
    "prompter": "Qwen/Qwen3-30B-A3B-Instruct-2507",
    "painter": "Tongyi-MAI/Z-Image-Turbo",
    "captioner": "Qwen/Qwen3-VL-30B-A3B-Instruct",
    # The paper has no judge. Its captioner can read both text and pictures.
    "judge": "Qwen/Qwen3-VL-30B-A3B-Instruct",
}
PAINTER_OPTIONS = {"num_inference_steps": 9, "guidance_scale": 0.0}
_MAX_UPLOAD_PX = 1024


class ServedModel:
    def __init__(self, role: str, served: Served) -> None:
        self.role, self._served = role, served
        self.name = served.model or PAPER_MODELS[role]
        # Only the paper's names are checked against the server. Any other name may mean other weights elsewhere.
        self._cache_key = f"{self.name} at {served.url}" if served.model and served.url else self.name

    def chat(self, prompt: str, picture: Path | None = None, *, max_tokens: int, seed: int | None = None) -> Answer:
        """Return the model's answer. It is sampled with `seed`, or greedy if there is no seed."""
        sampling = {"temperature": 0.7, "top_p": 0.95, "seed": seed}
        options: dict[str, Any] = {"temperature": 0.0} if seed is None else sampling

        def ask() -> bytes:
            image = _as_jpeg(picture) if picture else None
            answer = self._client.chat(self.name, prompt, image, max_tokens=max_tokens, **options)
            return json.dumps({"text": answer.text, "whole": answer.whole}).encode()

        picture_hash = hashlib.sha256(picture.read_bytes()).hexdigest() if picture else None
        return Answer(
            **json.loads(cached([self._cache_key, prompt, picture_hash, max_tokens, options], ask).read_bytes())
        )

    def paint(self, prompt: str, width: int, height: int, seed: int) -> Path:
        request = [self._cache_key, prompt, width, height, seed, PAINTER_OPTIONS]
        return cached(request, lambda: require_picture(self._paint(prompt, width, height, seed), self.name))

    def _paint(self, prompt: str, width: int, height: int, seed: int) -> bytes:
        return self._client.draw(self.name, prompt, width, height, seed=seed, **PAINTER_OPTIONS)

    @cached_property
    def _client(self) -> Client:
        """Contact the server. This happens only when an answer is not in the cache."""
        client = Client(str(self._served.url), self._served.key_env)
        # Some servers accept any model name, and then another model's answers would be cached as the paper's.
        if self._served.model is None and self.name not in (served := client.models()):
            raise Halt(
                f"{client.url} serves {and_more(served) or 'nothing'}, and the paper's {self.role} is {self.name}; "
                f"set models.{self.role}.model= or models.model= to the one to use"
            )
        return client


def served_model(role: str, settings: ModelRoles) -> ServedModel | None:
    served: Served = getattr(settings, role)
    if role == "painter":
        return ServedModel(role, served) if served.url else None
    # The shared API key is sent only to the shared server.
    url, key_env = (served.url, served.key_env) if served.url else (settings.url, served.key_env or settings.key_env)
    return ServedModel(role, Served(url, served.model or settings.model, key_env)) if url else None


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


def require_picture(data: bytes, model: str) -> bytes:
    """Return `data` if it decodes as an image, so that a broken answer is never cached."""
    try:
        Image.open(io.BytesIO(data)).load()
    except (OSError, SyntaxError, ValueError):
        raise UserError(f"{model} sent a picture that cannot be read; run the command again") from None
    return data


def _as_jpeg(path: Path) -> bytes:
    image, file = read_image(picture_at(path)), io.BytesIO()
    image.thumbnail((_MAX_UPLOAD_PX, _MAX_UPLOAD_PX))
    image.save(file, "JPEG", quality=92)
    return file.getvalue()
