"""Reading one page into its row of `predictions.jsonl`, on any engine."""

import math
from dataclasses import dataclass
from functools import partial

from jdococr.errors import UserError
from jdococr.inference.engine import Engine, Request
from jdococr.inference.guard import read_guarded
from jdococr.inference.settings import DecodeSettings
from jdococr.pages.images import content_of, read_image
from jdococr.pages.page import Page, TextInput
from jdococr.runtime.files import Row


@dataclass
class PageReader:
    engine: Engine
    decode: DecodeSettings

    def __call__(self, page: Page | str) -> Row:
        """Read a page. A language model may be given a plain text instead, and its row then has no id."""
        limit, recovery = self.decode.max_new_tokens, None
        if isinstance(page, str):
            completion = self.engine.complete(Request(lambda: page, limit))
        elif self.decode.name == "guarded" and not isinstance(page.image, TextInput):
            completion, recovery = read_guarded(self.engine, partial(read_image, page), limit)
        else:
            completion = self.engine.complete(Request(partial(content_of, page), limit))
        if (confidence := completion.confidence) is not None and math.isnan(confidence):
            raise UserError("the model's output is not a number; check its weights, or try engine.precision=fp32")
        return {
            "id": None if isinstance(page, str) else page.id,
            "pred": completion.text,
            "finish": completion.finish,
            "confidence": confidence and round(confidence, 4),
            "recovery": recovery,
            "prompt_tokens": completion.prompt_tokens,
        }
