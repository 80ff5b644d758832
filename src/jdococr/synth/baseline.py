"""The paper's baseline: an image generator is asked to draw each page. Nothing checks that it drew the label."""

import io
import os
import random
import time
from functools import cached_property
from pathlib import Path
from typing import Any

import httpx
from google import genai
from google.genai import errors, types
from PIL import Image

from jdococr.errors import Halt, UserError, first_line
from jdococr.runtime.client import Refused
from jdococr.synth.elements.answers import answer_file, cached
from jdococr.synth.elements.page import Elements
from jdococr.synth.elements.roles import require_picture
from jdococr.synth.output.store import EncodedPage
from jdococr.synth.plan import PagePlan
from jdococr.synth.settings import SynthConfig

_ATTEMPTS = 8
_LONGEST_WAIT_S = 120
_PASSING = (408, 429, 500, 502, 503, 504)
_HARMS = ("HARASSMENT", "HATE_SPEECH", "SEXUALLY_EXPLICIT", "DANGEROUS_CONTENT")
_REFUSALS = ("SAFETY", "PROHIBITED_CONTENT", "RECITATION", "BLOCKLIST", "SPII")


class Baseline:
    def __init__(self, config: SynthConfig) -> None:
        self._settings, self._image_format = config.gemini, config.image_format
        # Google's adjustable filters are off unless they are asked for.
        self._threshold = "BLOCK_MEDIUM_AND_ABOVE" if config.models.safety else "OFF"

    def is_paid_for(self, plan: PagePlan, elements: Elements) -> bool:
        return answer_file(self._request(plan, elements)).exists()

    def __call__(self, order: tuple[PagePlan, Elements]) -> EncodedPage:
        """Raises `Refused` if Google's filter declines the page."""
        request = self._request(*order)
        path = cached(request, lambda: require_picture(self._picture(self._ask(request)), self._settings.model))
        return EncodedPage(self._encoded(path), self._image_format, order[1].label())

    def _request(self, plan: PagePlan, elements: Elements) -> dict[str, Any]:
        direction = "縦書き（行は右から左へ、段は上から下へ）" if plan.vertical else "横書き"
        parts = [f"［題名］\n{elements.title}"] if elements.title else []
        parts += [
            f"［本文］\n{b}" if isinstance(b, str) else f"［図とそのキャプション］\n{b.caption}"
            for b in elements.blocks
        ]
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

    def _ask(self, request: dict[str, Any]) -> types.GenerateContentResponse:
        """The SDK's own retries ignore the delay that a rate limit names."""
        for attempt in range(_ATTEMPTS):
            try:
                return self._client.models.generate_content(**request)
            except errors.APIError as error:
                said, wait_s = f"{error.code} {error.message}", _retry_delay_s(error)
                if error.code not in _PASSING:
                    fatal = error.code in (401, 403, 404) or "API key" in said
                    raise (Halt if fatal else UserError)(f"Gemini: {said}; check the key and gemini.model") from None
            except httpx.TransportError as error:
                said, wait_s = first_line(error), None
            if attempt == _ATTEMPTS - 1 or (wait_s or 0) > _LONGEST_WAIT_S:
                break
            time.sleep(wait_s or 2**attempt * random.uniform(0.5, 1))
        raise Halt(f"Gemini: {said}; run the same command later, and it goes on from here")

    def _picture(self, reply: types.GenerateContentResponse) -> bytes:
        if reply.prompt_feedback and reply.prompt_feedback.block_reason:
            raise Refused("Gemini declined the request")
        reason = reply.candidates[0].finish_reason if reply.candidates else None
        if reason and reason.name.endswith(_REFUSALS):
            raise Refused("Gemini declined its own picture")
        # While it thinks, the model makes drafts.
        pictures = [part.inline_data.data for part in reply.parts or () if part.inline_data and not part.thought]
        if not pictures or not pictures[-1]:
            raise UserError(f"Gemini sent no picture ({reason.name if reason else 'no reason given'}); ask again")
        return pictures[-1]

    def _encoded(self, path: Path) -> bytes:
        with Image.open(path) as image:
            if str(image.format).lower() == self._image_format:
                return path.read_bytes()
            file = io.BytesIO()
            image.convert("RGB").save(file, self._image_format, quality=95)
        return file.getvalue()

    @cached_property
    def _client(self) -> genai.Client:
        if not (key := os.environ.get("GEMINI_API_KEY")):
            raise Halt("preset=nanobanana needs a key for the Gemini API; export it as GEMINI_API_KEY")
        options = types.HttpOptions(base_url=self._settings.url, api_version="v1beta", timeout=600_000)
        return genai.Client(vertexai=False, api_key=key, http_options=options)


def _retry_delay_s(error: errors.APIError) -> float | None:
    details = error.details.get("error", {}).get("details", []) if isinstance(error.details, dict) else []
    return next((float(detail["retryDelay"].removesuffix("s")) for detail in details if "retryDelay" in detail), None)
