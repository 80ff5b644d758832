"""The model behind each role. A server is first contacted when the cache lacks an answer."""

import hashlib
import io
import json
from functools import cached_property
from pathlib import Path
from typing import Any

from PIL import Image

from jdococr.errors import Halt, UserError, and_more
from jdococr.pages.images import picture_at, read_image
from jdococr.runtime.client import Answer, Client
from jdococr.synth.elements.answers import cached
from jdococr.synth.settings import ModelRoles, Served

PAPER_MODELS = {
    "writer": "llm-jp/llm-jp-3.1-13b-instruct4",
    "prompter": "Qwen/Qwen3-30B-A3B-Instruct-2507",
    "painter": "Tongyi-MAI/Z-Image-Turbo",
    "captioner": "Qwen/Qwen3-VL-30B-A3B-Instruct",
    # The paper has no judge. Its captioner can read both text and pictures.
    "judge": "Qwen/Qwen3-VL-30B-A3B-Instruct",
}
PAINTING = {"num_inference_steps": 9, "guidance_scale": 0.0}
_SHOWN_PX = 1024


class ServedModel:
    def __init__(self, role: str, served: Served) -> None:
        self.role, self._served = role, served
        self.name = served.model or PAPER_MODELS[role]

    def chat(self, prompt: str, picture: Path | None = None, *, max_tokens: int, seed: int | None = None) -> Answer:
        """Sampled with `seed`, and greedy without one."""
        options: dict[str, Any] = (
            {"temperature": 0.0} if seed is None else {"temperature": 0.7, "top_p": 0.95, "seed": seed}
        )

        def ask() -> bytes:
            image = _as_jpeg(picture) if picture else None
            answer = self._client.chat(self.name, prompt, image, max_tokens=max_tokens, **options)
            return json.dumps({"text": answer.text, "whole": answer.whole}).encode()

        seen = hashlib.sha256(picture.read_bytes()).hexdigest() if picture else None
        return Answer(**json.loads(cached([self.name, prompt, seen, max_tokens, options], ask).read_bytes()))

    def paint(self, prompt: str, width: int, height: int, seed: int) -> Path:
        def ask() -> bytes:
            return require_picture(self._paint(prompt, width, height, seed), self.name)

        return cached([self.name, prompt, width, height, seed, PAINTING], ask)

    def _paint(self, prompt: str, width: int, height: int, seed: int) -> bytes:
        return self._client.draw(self.name, prompt, width, height, seed=seed, **PAINTING)

    @cached_property
    def _client(self) -> Client:
        client = Client(str(self._served.url), self._served.key_env)
        # Some servers answer to any name, and another model's answers would be cached as the paper's.
        if self._served.model is None and self.name not in (served := client.models()):
            raise Halt(
                f"{client.url} serves {and_more(served) or 'nothing'}, and the paper's {self.role} is {self.name}; "
                f"set models.{self.role}.model= or models.model= to the one to use"
            )
        return client


def served_model(role: str, settings: ModelRoles) -> ServedModel | None:
    own: Served = getattr(settings, role)
    if role == "painter":
        return ServedModel(role, own) if own.url else None
    # The common key goes to the common server alone.
    url, key_env = (own.url, own.key_env) if own.url else (settings.url, own.key_env or settings.key_env)
    return ServedModel(role, Served(url, own.model or settings.model, key_env)) if url else None


def require_picture(data: bytes, model: str) -> bytes:
    """A broken answer must not be cached."""
    try:
        Image.open(io.BytesIO(data)).load()
    except (OSError, SyntaxError, ValueError):
        raise UserError(f"{model} sent a picture that cannot be read; run the command again") from None
    return data


def _as_jpeg(path: Path) -> bytes:
    image, file = read_image(picture_at(path)), io.BytesIO()
    image.thumbnail((_SHOWN_PX, _SHOWN_PX))
    image.save(file, "JPEG", quality=92)
    return file.getvalue()
