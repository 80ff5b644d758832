"""One page to its row of `predictions.jsonl`, on any engine."""

import math
from dataclasses import dataclass
from functools import partial

from jdococr.errors import UserError
from jdococr.inference.engine import Engine, Request
from jdococr.inference.guard import Reading, read_guarded
from jdococr.inference.settings import DecodeSettings
from jdococr.pages.images import content_of, read_image
from jdococr.pages.page import Page, TextInput
from jdococr.runtime.files import Row


@dataclass
class PageReader:
    engine: Engine
    decode: DecodeSettings

    def __call__(self, page: Page) -> Row:
        limit = self.decode.max_new_tokens
        if self.decode.name == "guarded" and not isinstance(page.image, TextInput):
            reading = read_guarded(self.engine, partial(read_image, page), limit)
        else:
            reading = Reading(self.engine.complete(Request(partial(content_of, page), limit)))
        completion, confidence = reading.completion, reading.completion.confidence
        if confidence is not None and math.isnan(confidence):
            raise UserError("the model's output is not a number; check its weights, or try engine.precision=fp32")
        return {
            "id": page.id,
            "pred": completion.text,
            "finish": completion.finish,
            "confidence": confidence and round(confidence, 4),
            "recovery": reading.recovery,
            "prompt_tokens": completion.prompt_tokens,
        }
