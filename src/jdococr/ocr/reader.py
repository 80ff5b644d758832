"""One page to its row of `predictions.jsonl`, on any engine."""

import math
from dataclasses import dataclass
from functools import partial

from jdococr.errors import UserError
from jdococr.files import Row
from jdococr.ocr.drafts import ERROR, Engine, Request
from jdococr.ocr.guard import Reading, read_guarded
from jdococr.ocr.settings import DecodeSettings
from jdococr.pages.images import content_of, read_image
from jdococr.pages.page import Page, TextInput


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
        draft, confidence = reading.draft, reading.draft.confidence
        if confidence is not None and math.isnan(confidence):
            raise UserError("the model's output is not a number; check its weights, or try engine.precision=fp32")
        return {
            "id": page.id,
            "pred": draft.text,
            "finish": draft.finish,
            "confidence": confidence and round(confidence, 4),
            "recovery": reading.recovery,
            "prompt_tokens": draft.prompt_tokens,
        }


def error_row(page_id: str, fault: object) -> Row:
    nothing = dict.fromkeys(("confidence", "recovery", "prompt_tokens"))
    return {"id": page_id, "pred": "", "finish": ERROR, **nothing, "error": str(fault)}
