"""The client for OpenAI-compatible servers. It retries within their rate limits, and explains their errors."""

import base64
import json
import logging
import os
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import urlsplit

from jdococr.errors import Halt, UserError, and_more

T = TypeVar("T")
# The SDK retries a busy server this often. It waits as long as Retry-After says, or else doubles its wait up to 8 s.
RETRIES = 6
# We wait this long for a server that has gone, which is enough for a large model to load again.
PATIENCE_S = 600.0
_TIMEOUT_S = 600
_WATCH_EVERY_CHARACTERS = 32
_REFUSAL_CODES = ("content_policy_violation", "content_filter", "moderation_blocked")
log = logging.getLogger(__name__)


class Refused(UserError):
    """The server's own filter declined the request."""


class _Gone(Exception):
    """The server is not there, or went away in the middle of an answer."""


@dataclass
class Answer:
    text: str
    # This is False if the token limit or the caller ended the answer.
    whole: bool
    halted: bool = False
    log_probabilities: list[float] = field(default_factory=list)
    prompt_tokens: int | None = None


class Client:
    def __init__(self, url: str, key_env: str | None = None, patience_s: float = PATIENCE_S) -> None:
        import openai  # It takes most of a second to import, and many commands use no server.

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
        self._patience_s, self._reached, self._waiting = patience_s, False, False
        # The server has rejected these optional parameters.
        self.unknown: set[str] = set()

    def models(self) -> list[str]:
        return self._with_retries(lambda: [model.id for model in self._api.models.list()])

    def only_model(self, key: str) -> str:
        """Return the name of the server's only model. `key` is the setting that chooses among several."""
        if len(names := self.models()) != 1:
            raise UserError(f"{self.url} serves {and_more(names) or 'no listed model'}; choose one with {key}=")
        return names[0]

    def chat(
        self,
        model: str,
        prompt: str,
        image: bytes | None = None,
        *,
        max_tokens: int,
        watch: Callable[[str], object] | None = None,
        optional_params: dict[str, Any] | None = None,
        **options: Any,
    ) -> Answer:
        """Send one user turn with the image, a PNG or a JPEG, and then the prompt.

        `watch` gets the text as it grows, and returns True to end it. Rejected `optional_params` are dropped.
        """
        content: Any = prompt
        if image is not None:
            kind = "png" if image.startswith(b"\x89PNG") else "jpeg"
            address = f"data:image/{kind};base64,{base64.b64encode(image).decode()}"
            content = [{"type": "image_url", "image_url": {"url": address}}, {"type": "text", "text": prompt}]
        request = {"model": model, "messages": [{"role": "user", "content": content}], **options}
        streaming = {"stream": True, "stream_options": {"include_usage": True}} if watch else {}
        return self._with_retries(
            lambda: self._answer(self._open(request, max_tokens, streaming | (optional_params or {})), watch)
        )

    def draw(self, model: str, prompt: str, width: int, height: int, **options: Any) -> bytes:
        request: Any = {"model": model, "prompt": prompt, "size": f"{width}x{height}", "response_format": "b64_json"}
        reply = self._with_retries(lambda: self._api.images.generate(**request, extra_body=options))
        if not reply.data or not reply.data[0].b64_json:
            raise UserError(f"{self.url} sent no picture; it must support response_format=b64_json")
        return base64.b64decode(reply.data[0].b64_json)

    def _open(self, request: dict[str, Any], max_tokens: int, optional_params: dict[str, Any]) -> Any:
        import openai

        while True:
            # OpenAI's later models know the limit only by its new name, and many servers only by its old.
            limit = "max_completion_tokens" if "max_tokens" in self.unknown else "max_tokens"
            extra = {name: value for name, value in optional_params.items() if name not in self.unknown}
            extra[limit] = max_tokens
            try:
                return self._api.chat.completions.create(**request, stream="stream" in extra, extra_body=extra)
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                named = extra.keys() & optional_params & set(re.findall(r"\w+", error.response.text))
                if limit == "max_tokens" and error.code == "unsupported_parameter" and error.param == limit:
                    named.add(limit)
                if not named:
                    raise
                if "temperature" in named - self.unknown:
                    log.warning("%s takes no temperature, so it samples in its own way", self.url)
                self.unknown |= named | ({"stream_options"} if "stream" in named else set())

    def _answer(self, reply: Any, watch: Callable[[str], object] | None) -> Answer:
        answer, finish, watched = Answer("", whole=False), None, 0
        with closing(_chunks(reply)) as chunks:
            for chunk in chunks:
                answer.prompt_tokens = chunk.usage.prompt_tokens if chunk.usage else answer.prompt_tokens
                for choice in chunk.choices or ():
                    whole = getattr(choice, "message", None)
                    if said := whole or choice.delta:
                        answer.text += said.content or ""
                        finish = "content_filter" if said.refusal else finish
                    finish = finish or choice.finish_reason or (whole and "stop")
                    scores = (choice.logprobs and choice.logprobs.content) or ()
                    answer.log_probabilities += [score.logprob for score in scores]
                if watch and not finish and len(answer.text) >= watched + _WATCH_EVERY_CHARACTERS:
                    watched = len(answer.text)
                    if watch(answer.text):
                        answer.halted = True
                        return answer
        if finish == "content_filter":
            raise Refused(f"{self.url} declined the request")
        if finish in (None, "abort"):  # Half an answer must not count as a whole one.
            raise _Gone
        answer.whole = finish != "length"
        return answer

    def _with_retries(self, ask: Callable[[], T]) -> T:
        """Wait for a server that has answered before. If it never has, the address is wrong, and we stop at once."""
        import openai
        import tenacity

        if not self._reached:
            with suppress(openai.APIStatusError), self._if_unavailable(Halt(self._no_answer())):
                self._api.with_options(max_retries=1).get("/models", cast_to=bytes)
            self._reached = True

        def attempt() -> T:
            with self._as_user_error(), self._if_unavailable(_Gone()):
                return ask()

        def warn(_: object) -> None:
            if not self._waiting:
                self._waiting = True
                log.warning("%s is busy or has stopped. Waiting up to %.0f s for it.", self.url, self._patience_s)

        retry, stop = tenacity.retry_if_exception_type(_Gone), tenacity.stop_after_delay(self._patience_s)
        try:
            result = tenacity.Retrying(retry=retry, stop=stop, wait=tenacity.wait_fixed(1), before_sleep=warn)(attempt)
        except tenacity.RetryError:
            raise Halt(self._no_answer()) from None
        self._waiting = False
        return result

    def _no_answer(self) -> str:
        return f"{self.url} does not answer, or stays busy; start the server or correct the address"

    @contextmanager
    def _if_unavailable(self, gone: Exception) -> Iterator[None]:
        import openai

        try:
            yield
        except openai.APIConnectionError:
            raise gone from None
        except openai.APIStatusError as error:
            # These mean a rate limit, a proxy whose server has gone, or a server that is still loading.
            if error.status_code in (429, 502, 503, 504) and error.code != "insufficient_quota" and self._reached:
                raise gone from None
            raise
        except Exception as error:
            # In the middle of a stream the SDK lets its HTTP library's errors through, and that library varies.
            if any(kind.__name__ == "TransportError" for kind in type(error).__mro__):
                raise gone from None
            raise

    @contextmanager
    def _as_user_error(self) -> Iterator[None]:
        import openai

        try:
            yield
        except openai.APIError as error:
            if error.code in _REFUSAL_CODES:
                raise Refused(f"{self.url} declined the request") from None
            said = " ".join(f"{getattr(error, 'status_code', '')} {error.body or error}".split())[:300]
            said = said.replace(self._key, "...") if self._key else said
            fixes = {
                401: "put its key in an environment variable, named by key_env=",
                403: "check that the key may use this model",
                404: "check the address and the model's name",
                429: "add to the quota",
            }
            if fix := fixes.get(getattr(error, "status_code", 0)):
                raise Halt(f"{self.url}: {said}; {fix}") from None
            raise UserError(f"{self.url}: {said}; see the server's log") from None


def _chunks(reply: Any) -> Generator[Any, None, None]:
    """Yield a stream's chunks, or a whole reply as one chunk. Some servers send that even when asked to stream."""
    import openai

    if not isinstance(reply, openai.Stream):
        yield reply
        return
    with reply:
        if "json" in reply.response.headers.get("content-type", ""):
            yield openai.types.chat.ChatCompletion.construct(**json.loads(reply.response.read()))
        else:
            yield from reply
