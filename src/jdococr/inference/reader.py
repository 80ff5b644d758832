"""Reading one page into its row of `predictions.jsonl`, on any engine."""

import math
import threading
from dataclasses import dataclass
from functools import partial

import numpy as np
from PIL import Image

from jdococr.errors import UserError
from jdococr.inference.engine import Engine, Request
from jdococr.inference.guard import read_guarded
from jdococr.inference.settings import DecodeSettings
from jdococr.pages.images import content_of, read_image, reduced
from jdococr.pages.page import Page, TextInput
from jdococr.pages.predictions import EMPTY, STOP
from jdococr.runtime.files import Row
from jdococr.runtime.host import cores

_INK_CONTRAST, _MAX_DUST = 48, 1e-4
# Hundreds of threads may feed a server. Only this many look for their page's top at once, which bounds the memory used.
_TURNING = threading.Semaphore(cores())


@dataclass
class PageReader:
    engine: Engine
    decode: DecodeSettings
    upright: bool = False

    def __call__(self, page: Page | str) -> Row:
        """Read a page. A language model may be given a plain text instead, and its row then has no id."""
        limit, recovery, turner = self.decode.max_new_tokens, None, _Turner(self.upright)
        if isinstance(page, str):
            completion = self.engine.complete(Request(lambda: page, limit))
        elif isinstance(page.image, TextInput):
            completion = self.engine.complete(Request(partial(content_of, page), limit))
        elif self.decode.name == "guarded":
            completion, recovery = read_guarded(self.engine, partial(turner.image_of, page), limit)
        else:
            completion = self.engine.complete(Request(partial(turner.image_of, page), limit))
        if (confidence := completion.confidence) is not None and math.isnan(confidence):
            raise UserError("the model's output is not a number; check its weights, or try engine.precision=fp32")
        finish = completion.finish
        if finish == STOP and not completion.text.strip() and not isinstance(page, str) and has_ink(page):
            finish = EMPTY
        return {
            "id": None if isinstance(page, str) else page.id,
            "pred": completion.text,
            "finish": finish,
            "confidence": confidence and round(confidence, 4),
            "recovery": recovery,
            "prompt_tokens": completion.prompt_tokens,
        } | rotation_field(turner.rotation)


class _Turner:
    """Loads one page's image upright. The guard loads it again for each attempt, so the rotation is remembered."""

    def __init__(self, enabled: bool) -> None:
        self.rotation: int | None = None if enabled else 0

    def image_of(self, page: Page) -> Image.Image:
        image = read_image(page)
        if self.rotation is None:
            from jdococr.reader.page import find_rotation  # Training's validation does not need ONNX Runtime.

            with _TURNING:
                self.rotation = find_rotation(image)
        return image.rotate(self.rotation, expand=True) if self.rotation else image


def rotation_field(rotation: int | None) -> Row:
    """Only the row of a page that was turned has this field."""
    return {"rotation": rotation} if rotation else {}


def has_ink(page: Page) -> bool:
    """Return whether more of the page differs from its paper than dust would explain. A text input counts as ink."""
    if isinstance(page.image, TextInput):
        return True
    grey = np.asarray(reduced(page, 1_000_000), np.int16)
    return bool((abs(grey - np.median(grey)) > _INK_CONTRAST).mean() > _MAX_DUST)
