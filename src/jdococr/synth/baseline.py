"""The paper's baseline, in which an image generator draws each page. Nothing checks that the page shows its label."""

import io
import os
import random
from functools import cached_property
from pathlib import Path
from typing import Any

import httpx
import tenacity
from google import genai
from google.genai import errors, types
from PIL import Image

from jdococr.errors import Halt, UserError, first_line
from jdococr.runtime.replies import Refused, redact
from jdococr.synth.elements.page import Elements
from jdococr.synth.elements.roles import cache_path, cached, require_picture
from jdococr.synth.output.store import EncodedPage
from jdococr.synth.plan import PagePlan
from jdococr.synth.settings import SynthConfig

_ATTEMPTS = 8
_MAX_WAIT_S = 120
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
_HARMS = ("HARASSMENT", "HATE_SPEECH", "SEXUALLY_EXPLICIT", "DANGEROUS_CONTENT")
_REFUSALS = ("SAFETY", "PROHIBITED_CONTENT", "RECITATION", "BLOCKLIST", "SPII")


class Baseline:
    def __init__(self, config: SynthConfig) -> None:
        self._settings, self._image_format = config.gemini, config.image_format
        # Google's adjustable filters are off unless the request turns them on.
        self._threshold = "BLOCK_MEDIUM_AND_ABOVE" if config.models.safety else "OFF"

    def is_paid_for(self, plan: PagePlan, elements: Elements) -> bool:
        return cache_path(self._request(plan, elements)).exists()

    def __call__(self, task: tuple[PagePlan, Elements]) -> EncodedPage:
        """Generate the page, or take it from the cache. Raise `Refused` if Google's filter declines it."""
        request = self._request(*task)
        path = cached(request, lambda: require_picture(self._picture(self._generate(request)), self._settings.model))
        return EncodedPage(self._encode(path), self._image_format, task[1].label())

    def _request(self, plan: PagePlan, elements: Elements) -> dict[str, Any]:
        direction = "縦書き（行は右から左へ、段は上から下へ）" if plan.vertical else "横書き"
        parts = [f"［題名］\n{elements.title}"] if elements.title else []
        for b in elements.blocks:
            parts.append(f"［本文］\n{b}" if isinstance(b, str) else f"［図とそのキャプション］\n{b.caption}")
        prompt = (
            f"次の内容を、{direction}の{plan.columns}段組で組んだ日本語の文書の画像を一枚生成してください。"
            "文字は一字も変えず、この順に、すべて載せてください。［］内の指示は載せず、ほかの文字も加えないでください。"
            "図の位置には、キャプションに合う絵を描いてください。画像だけを出力してください。\n\n" + "\n\n".join(parts)
        )
        config = {
            "response_modalities": ["TEXT", "IMAGE"],
            "image_config": {"aspect_ratio": "3:4", "image_size": self._settings.size},
            "safety_settings": [{"category": f"HARM_CATEGORY_{harm}", "threshold": self._threshold} for harm in _HARMS],
            "seed": plan.rng("baseline").getrandbits(31),
        }
        return {"model": self._settings.model, "contents": prompt, "config": config}

    def _generate(self, request: dict[str, Any]) -> types.GenerateContentResponse:
        """Send the request, and retry transient errors. The SDK's retries ignore the delay that a rate limit names."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_is_transient),
            wait=_wait_s,
            stop=lambda state: state.attempt_number >= _ATTEMPTS or state.upcoming_sleep > _MAX_WAIT_S,
            reraise=True,
        )
        try:
            return retrying(self._client.models.generate_content, **request)
        except (errors.APIError, httpx.TransportError) as error:
            message = f"{error.code} {error.message}" if isinstance(error, errors.APIError) else first_line(error)
            message = redact(message, os.environ.get("GEMINI_API_KEY", "").strip())
            if isinstance(error, errors.APIError) and error.code not in _TRANSIENT_STATUSES:
                fatal = error.code in (401, 403, 404) or "API key" in message
                raise (Halt if fatal else UserError)(f"Gemini: {message}; check the key and gemini.model") from None
            raise Halt(f"Gemini: {message}; run the same command later, and it goes on from here") from None

    def _picture(self, reply: types.GenerateContentResponse) -> bytes:
        if reply.prompt_feedback and reply.prompt_feedback.block_reason:
            raise Refused("Gemini declined the request")
        reason = reply.candidates[0].finish_reason if reply.candidates else None
        if reason and reason.name.endswith(_REFUSALS):
            raise Refused("Gemini declined its own picture")
        # The model also sends the drafts that it made while thinking, and marks them as thoughts.
        pictures = [part.inline_data.data for part in reply.parts or () if part.inline_data and not part.thought]
        if not pictures or not pictures[-1]:
            raise UserError(f"Gemini sent no picture ({reason.name if reason else 'no reason given'}); ask again")
        return pictures[-1]

    def _encode(self, path: Path) -> bytes:
        with Image.open(path) as image:
            if str(image.format).lower() == self._image_format:
                return path.read_bytes()
            file = io.BytesIO()
            image.convert("RGB").save(file, self._image_format, quality=95)
        return file.getvalue()

    @cached_property
    def _client(self) -> genai.Client:
        if not (key := os.environ.get("GEMINI_API_KEY", "").strip()):
            raise Halt("preset=nanobanana needs a key for the Gemini API; export it as GEMINI_API_KEY")
        # The SDK's own client may come from httpx2, whose errors `_is_transient` would not recognise.
        options = types.HttpOptions(
            base_url=self._settings.url,
            api_version="v1beta",
            timeout=600_000,
            httpx_client=httpx.Client(follow_redirects=True),
        )
        return genai.Client(vertexai=False, api_key=key, http_options=options)


def _is_transient(error: BaseException) -> bool:
    status = error.code if isinstance(error, errors.APIError) else None
    return status in _TRANSIENT_STATUSES or isinstance(error, httpx.TransportError)


def _wait_s(state: tenacity.RetryCallState) -> float:
    """Return the delay that a rate limit names, or else an exponential backoff with jitter."""
    body = getattr(state.outcome and state.outcome.exception(), "details", None)
    details = body.get("error", {}).get("details", []) if isinstance(body, dict) else []
    delay_s = next((float(detail["retryDelay"].removesuffix("s")) for detail in details if "retryDelay" in detail), 0)
    return delay_s or 2 ** (state.attempt_number - 1) * random.uniform(0.5, 1)
