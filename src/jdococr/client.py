"""Asking an OpenAI-compatible server, with retries that respect its rate limits and its refusals put into words."""

import base64
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from jdococr.errors import Halt, UserError, first_line

# The SDK waits as long as Retry-After says, and else doubles its wait up to 8 s. This many ride out a restart.
RETRIES = 12
_TIMEOUT_S = 600
_REFUSAL_CODES = ("content_policy_violation", "content_filter", "moderation_blocked")


class Refused(UserError):
    """The server's own filter declined the request."""


@dataclass(frozen=True)
class Answer:
    text: str
    # False if the token limit ended it.
    whole: bool


def require_url(key: str, url: str | None) -> None:
    if url is None:
        return
    parts = urlsplit(url)
    if parts.username or parts.password or parts.query:
        raise UserError(f"{key} holds a password or a query; put the key in an environment variable, named by key_env=")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise UserError(f"{key}={url} is not a server's address; write it like http://localhost:8000/v1")


class Client:
    def __init__(self, url: str, key_env: str | None = None) -> None:
        import openai  # takes most of a second, which a command with no server need not pay

        parts = urlsplit(url)
        self.url = url.rstrip("/") + ("" if parts.path.strip("/") else "/v1")
        # OpenAI's own key and ids go to OpenAI alone.
        theirs = parts.hostname == "api.openai.com"
        key_env = key_env or ("OPENAI_API_KEY" if theirs else None)
        if key_env and not os.environ.get(key_env):
            raise Halt(f"the environment variable that should hold the key of {self.url} is not set; export it")
        self._key = os.environ[key_env] if key_env else None
        ids: Any = {} if theirs else dict.fromkeys(("OpenAI-Organization", "OpenAI-Project"), openai.Omit())
        self._api = openai.OpenAI(
            base_url=self.url,
            api_key=self._key or "none",
            max_retries=RETRIES,
            timeout=openai.Timeout(_TIMEOUT_S, connect=10),
            default_headers=ids,
        )

    def models(self) -> list[str]:
        with self._in_words():
            return [model.id for model in self._api.with_options(max_retries=2).models.list()]

    def chat(self, model: str, prompt: str, image: bytes | None = None, *, max_tokens: int, **options: Any) -> Answer:
        """One user turn: the image, a PNG or a JPEG, and then the prompt."""
        content: Any = prompt
        if image is not None:
            kind = "png" if image.startswith(b"\x89PNG") else "jpeg"
            address = f"data:image/{kind};base64,{base64.b64encode(image).decode()}"
            content = [{"type": "image_url", "image_url": {"url": address}}, {"type": "text", "text": prompt}]
        with self._in_words():
            reply = self._api.chat.completions.create(
                model=model, messages=[{"role": "user", "content": content}], max_tokens=max_tokens, **options
            )
        choice = reply.choices[0]
        if choice.finish_reason == "content_filter" or choice.message.refusal:
            raise Refused(f"{self.url} declined the request")
        return Answer(choice.message.content or "", choice.finish_reason != "length")

    def draw(self, model: str, prompt: str, width: int, height: int, **options: Any) -> bytes:
        with self._in_words():
            size: Any = f"{width}x{height}"
            reply = self._api.images.generate(
                model=model, prompt=prompt, size=size, response_format="b64_json", extra_body=options
            )
        if not reply.data or not reply.data[0].b64_json:
            raise UserError(f"{self.url} sent no picture; it must support response_format=b64_json")
        return base64.b64decode(reply.data[0].b64_json)

    @contextmanager
    def _in_words(self) -> Iterator[None]:
        import openai

        try:
            yield
        except openai.APITimeoutError:
            raise Halt(f"{self.url} timed out; check that it is up and not overloaded") from None
        except openai.APIConnectionError:
            raise Halt(f"{self.url} does not answer; start the server or correct the address") from None
        except openai.APIStatusError as error:
            if error.code in _REFUSAL_CODES:
                raise Refused(f"{self.url} declined the request") from None
            said = first_line(error)[:300]
            said = said.replace(self._key, "...") if self._key else said
            fixes = {
                401: "put its key in an environment variable, named by key_env=",
                403: "check that the key may use this model",
                404: "check the address and the model's name",
                429: "lower the concurrency, or wait for the quota",
            }
            if error.status_code in fixes:
                raise Halt(f"{self.url}: {said}; {fixes[error.status_code]}") from None
            raise UserError(f"{self.url}: {said}; see the server's log") from None
