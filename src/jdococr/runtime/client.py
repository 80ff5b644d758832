"""The client for OpenAI-compatible servers. It retries within their rate limits, and explains their errors."""

import base64
import io
import logging
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar
from urllib.parse import urlsplit

from jdococr.errors import Halt, UserError, and_more
from jdococr.runtime.files import Row
from jdococr.runtime.replies import Answer, NoAnswer, RateLimited, Refused, read_answer, redact, rejected_params

T = TypeVar("T")
# The SDK retries a busy server this often. It waits as long as Retry-After says, or else doubles its wait up to 8 s.
RETRIES = 6
# We wait this long for a server that has gone, which is enough for a large model to load again.
PATIENCE_S = 600.0
_TIMEOUT_S = 600
_REFUSAL_CODES = ("content_policy_violation", "content_filter", "moderation_blocked")
log = logging.getLogger(__name__)


class Client:
    def __init__(self, url: str, key_env: str | None = None, patience_s: float = PATIENCE_S) -> None:
        import openai  # It takes most of a second to import, and many commands use no server.

        parts = urlsplit(url)
        self.url = url.rstrip("/") + ("" if parts.path.strip("/") else "/v1")
        # OpenAI's own key and ids go to OpenAI alone.
        theirs = parts.hostname == "api.openai.com"
        key_env = key_env or ("OPENAI_API_KEY" if theirs else None)
        # A key from a file that was saved on Windows ends in a carriage return.
        self._key = os.environ.get(key_env, "").strip() if key_env else None
        if self._key is not None and not re.fullmatch(r"[!-~]+", self._key):
            problem = "holds characters that no key has" if self._key else "is not set"
            raise Halt(f"the environment variable that should hold the key of {self.url} {problem}; export the key")
        ids: Any = {} if theirs else dict.fromkeys(("OpenAI-Organization", "OpenAI-Project"), openai.Omit())
        self._api = openai.OpenAI(
            base_url=self.url,
            api_key=self._key or "none",
            max_retries=RETRIES,
            timeout=openai.Timeout(_TIMEOUT_S, connect=10),
            default_headers=ids,
        )
        self._patience_s, self._reached, self._waiting = patience_s, False, False
        # The server has rejected the first of these optional parameters, and has taken the second.
        self.unknown, self._accepted = set[str](), set[str]()

    def models(self) -> list[str]:
        return self._with_retries(lambda api: [model.id for model in api.models.list()])

    def model_card(self, name: str) -> Row:
        """Return what the server says of a model, or nothing if it is off or lists no such model."""
        import openai

        with suppress(openai.APIError, ValueError, TypeError, AttributeError):
            cards = self._api.with_options(max_retries=1).models.list()
            return next((card.to_dict(warnings=False) for card in cards if card.id == name), {})
        return {}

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
        streaming = {"stream": True, "stream_options": {"include_usage": True}} if watch else {}
        request, params = _request(model, prompt, image) | options, streaming | (optional_params or {})

        def ask(api: Any) -> Answer:
            return read_answer(self._open(api, request, max_tokens, params), watch, self.url)

        def probe(api: Any) -> Answer:
            return read_answer(self._open(api, _request(model, "Hello", image and _blank_png()), 1, {}), None, self.url)

        return self._with_retries(ask, probe)

    def draw(self, model: str, prompt: str, width: int, height: int, **options: Any) -> bytes:
        request: Any = {"model": model, "prompt": prompt, "size": f"{width}x{height}", "response_format": "b64_json"}
        reply = self._with_retries(lambda api: api.images.generate(**request, extra_body=options))
        if not reply.data or not reply.data[0].b64_json:
            raise UserError(f"{self.url} sent no picture; it must support response_format=b64_json")
        return base64.b64decode(reply.data[0].b64_json)

    def _open(self, api: Any, request: Row, max_tokens: int, optional_params: Row) -> Any:
        """Send the request. A parameter is dropped for good only once a request has succeeded without it."""
        import openai

        dropped = set(self.unknown)
        while True:
            # OpenAI's later models know the limit only by its new name, and many servers only by its old.
            limit = "max_completion_tokens" if "max_tokens" in dropped else "max_tokens"
            extra = {name: value for name, value in optional_params.items() if name not in dropped}
            try:
                reply = api.chat.completions.create(
                    **request, stream="stream" in extra, extra_body=extra | {limit: max_tokens}
                )
                break
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                named = rejected_params(error.response.text, extra) - self._accepted
                if limit == "max_tokens" and error.code == "unsupported_parameter" and error.param == limit:
                    named.add(limit)
                if not named:
                    raise
                dropped |= named | ({"stream_options"} if "stream" in named else set())
        if "temperature" in dropped - self.unknown:
            log.warning("%s takes no temperature, so it samples in its own way", self.url)
        self.unknown |= dropped
        self._accepted |= extra.keys()
        return reply

    def _with_retries(self, ask: Callable[[Any], T], probe: Callable[[Any], object] | None = None) -> T:
        """Wait for a server that has answered before. If it never has, the address is wrong, and we stop at once."""
        import openai
        import tenacity

        if not self._reached:
            try:
                with suppress(openai.APIStatusError), self._detect_no_answer():
                    self._api.with_options(max_retries=1).get("/models", cast_to=bytes)
            except NoAnswer:
                raise Halt(self._no_answer()) from None
            self._reached = True

        def warn(_: object) -> None:
            if not self._waiting:
                self._waiting = True
                log.warning("%s is busy or has stopped. Waiting up to %.0f s for it.", self.url, self._patience_s)

        retry, stop = tenacity.retry_if_exception_type(NoAnswer), tenacity.stop_after_delay(self._patience_s)
        retrying = tenacity.Retrying(retry=retry, stop=stop, wait=tenacity.wait_fixed(1), before_sleep=warn)
        try:
            result = retrying(self._attempt, ask, probe)
        except tenacity.RetryError:
            raise Halt(self._no_answer()) from None
        self._waiting = False
        return result

    def _attempt(self, ask: Callable[[Any], T], probe: Callable[[Any], object] | None) -> T:
        """If a request fails three times while the server answers the tiny `probe`, the request is to blame."""
        once = self._api.with_options(max_retries=0)
        for api in (self._api, once, once):
            try:
                with self._as_user_error(), self._detect_no_answer():
                    return ask(api)
            except NoAnswer as error:
                if probe is None or isinstance(error, RateLimited):
                    raise
                reason = self._quote(error)
            with suppress(UserError), self._as_user_error(), self._detect_no_answer():
                probe(once)
        raise UserError(f"{self.url} answers other requests, but not this one ({reason}); see the server's log")

    def _quote(self, reply: object) -> str:
        return " ".join(redact(str(reply), self._key).split())[:300]

    def _no_answer(self) -> str:
        return f"{self.url} does not answer, or stays busy; start the server or correct the address"

    @contextmanager
    def _detect_no_answer(self) -> Iterator[None]:
        import openai

        try:
            yield
        except openai.APIConnectionError:
            raise NoAnswer("the connection failed") from None
        except openai.APIStatusError as error:
            # These mean a rate limit, a proxy whose server has gone, or a server that is still loading.
            if error.status_code in (429, 502, 503, 504) and error.code != "insufficient_quota" and self._reached:
                kind = RateLimited if error.status_code == 429 else NoAnswer
                raise kind(f"{error.status_code} {error.body}") from None
            raise
        except Exception as error:
            # In the middle of a stream the SDK lets its HTTP library's errors through, and that library varies.
            if any(kind.__name__ == "TransportError" for kind in type(error).__mro__):
                raise NoAnswer("the answer broke off") from None
            raise

    @contextmanager
    def _as_user_error(self) -> Iterator[None]:
        import openai

        try:
            yield
        except openai.APIError as error:
            if error.code in _REFUSAL_CODES:
                raise Refused(f"{self.url} declined the request") from None
            said = self._quote(f"{getattr(error, 'status_code', '')} {error.body or error}")
            fixes = {
                401: "put its key in an environment variable, named by key_env=",
                403: "check that the key may use this model",
                404: "check the address and the model's name",
                429: "add to the quota",
            }
            if fix := fixes.get(getattr(error, "status_code", 0)):
                raise Halt(f"{self.url}: {said}; {fix}") from None
            raise UserError(f"{self.url}: {said}; see the server's log") from None


def _request(model: str, prompt: str, image: bytes | None) -> Row:
    content: Any = prompt
    if image is not None:
        kind = "png" if image.startswith(b"\x89PNG") else "jpeg"
        address = f"data:image/{kind};base64,{base64.b64encode(image).decode()}"
        content = [{"type": "image_url", "image_url": {"url": address}}, {"type": "text", "text": prompt}]
    return {"model": model, "messages": [{"role": "user", "content": content}]}


def _blank_png() -> bytes:
    from PIL import Image

    Image.new("RGB", (224, 224), "white").save(file := io.BytesIO(), "PNG")
    return file.getvalue()
