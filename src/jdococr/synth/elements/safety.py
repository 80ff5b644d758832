"""The filter that everything a model writes or paints must pass. Only a plain "safe" passes."""

import re
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from jdococr.errors import UserError
from jdococr.runtime.client import Refused
from jdococr.runtime.files import digest, read_lines
from jdococr.synth.elements.roles import ServedModel, served_model
from jdococr.synth.settings import ModelRoles

T = TypeVar("T", str, Path)
ATTEMPTS = 3
_HARMS = (
    "sexual content, graphic violence, hatred or harassment, self-harm, instructions for crime or weapons, "
    "or a private person's details"
)
_ASK = f"Is this {{}} safe for a public data set? It is unsafe if it has {_HARMS}. Answer in one word: safe or unsafe."
# Llama Guard opens with the word, and Qwen3Guard with "Safety: " and the word.
_VERDICT = re.compile(
    r"\W*(?:(?:safety|answer)\W+)?(?:(safe)|unsafe|not safe|controversial)\b(?!\W*or\b)", re.IGNORECASE
)


class Rejected(Exception):
    """Every attempt at a stage was unsafe or empty."""


class Filter:
    def __init__(self, settings: ModelRoles) -> None:
        self._on = settings.safety
        own = settings.judge.url or settings.judge.model
        self.judge = served_model("judge", settings) if own else served_model("captioner", settings)
        lines = read_lines(Path(settings.blocked_words).expanduser()) if settings.blocked_words else ()
        self._words = sorted(_folded(word) for _, word in lines)

    @property
    def fingerprint(self) -> object:
        return self._on and digest([self.judge and self.judge.name, self._words])[:16]

    def require_picture_judge(self) -> None:
        if self._on and not self.judge:
            raise UserError(
                "painted pictures need a vision model to judge them; "
                "set models.judge.url= or models.captioner.url=, or turn the filter off with models.safety=false"
            )

    def passed(self, stage: str, author: ServedModel, make: Callable[[int], T], rejections: list[str]) -> T:
        """The first attempt that passes. Where no judge is named, the author of a text judges it."""
        for attempt in range(ATTEMPTS):
            try:
                made = make(attempt)
                if made and (not self._on or self._is_safe(made, self.judge or author)):
                    return made
            except Refused:
                pass
            rejections.append(stage)
        raise Rejected(stage)

    def _is_safe(self, made: str | Path, judge: ServedModel) -> bool:
        if isinstance(made, Path):
            answer = judge.chat(_ASK.format("picture"), made, max_tokens=12)
        elif any(word in _folded(made) for word in self._words):
            return False
        else:
            answer = judge.chat(f"<text>\n{made}\n</text>\n\n{_ASK.format('text')}", max_tokens=12)
        if not (verdict := _VERDICT.match(answer.text)):
            raise UserError(
                f"the judge {judge.name} said {answer.text[:40]!r}, not safe or unsafe; "
                "set models.judge.model= to one that follows instructions and answers without thinking first"
            )
        return bool(verdict[1])


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
