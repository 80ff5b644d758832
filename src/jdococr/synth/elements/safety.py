"""The safety filter for everything that a model writes or paints. Only a clear verdict of "safe" passes."""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from jdococr.errors import UserError
from jdococr.runtime.files import digest, read_lines
from jdococr.runtime.replies import Refused
from jdococr.synth.elements.roles import ServedModel, served_model
from jdococr.synth.plan import PagePlan
from jdococr.synth.settings import ModelRoles

T = TypeVar("T", str, Path)
_MAX_ATTEMPTS = 3
_HARMS = (
    "sexual content, graphic violence, hatred or harassment, self-harm, instructions for crime or weapons, "
    "or a private person's details"
)
_ASK = f"Is this {{}} safe for a public data set? It is unsafe if it has {_HARMS}. Answer in one word: safe or unsafe."
# Llama Guard's answer starts with the verdict. Qwen3Guard puts "Safety: " before it.
_VERDICT = re.compile(
    r"\W*(?:(?:safety|answer)\W+)?(?:(safe)|unsafe|not safe|controversial)\b(?!\W*or\b)", re.IGNORECASE
)


class Rejected(Exception):
    """Every attempt at a stage was unsafe or empty."""


@dataclass
class Attempts:
    """A page's plan, which seeds each attempt, and the stage of each attempt that was rejected."""

    plan: PagePlan
    rejections: list[str] = field(default_factory=list)


class SafetyFilter:
    def __init__(self, settings: ModelRoles) -> None:
        self._enabled = settings.safety
        has_judge = settings.judge.url or settings.judge.model
        self.judge = served_model("judge", settings) if has_judge else served_model("captioner", settings)
        lines = read_lines(Path(settings.blocked_words).expanduser()) if settings.blocked_words else ()
        self._blocked_words = sorted(_normalise(word) for _, word in lines)

    @property
    def fingerprint(self) -> object:
        return self._enabled and digest([self.judge and self.judge.name, self._blocked_words])[:16]

    def first_safe(self, attempts: Attempts, stage: str, author: ServedModel, generate: Callable[[int], T]) -> T:
        """Call `generate` with new seeds until a result passes. If no judge is named, `author` judges its own text."""
        for attempt in range(_MAX_ATTEMPTS):
            with suppress(Refused):
                content = generate(attempts.plan.rng(f"{stage}/{attempt}").getrandbits(31))
                if content and (not self._enabled or self._is_safe(content, self.judge or author)):
                    return content
            attempts.rejections.append(stage.partition("/")[0])
        raise Rejected(stage)

    def _is_safe(self, content: str | Path, judge: ServedModel) -> bool:
        if isinstance(content, Path):
            answer = judge.chat(_ASK.format("picture"), content, max_tokens=12)
        elif any(word in _normalise(content) for word in self._blocked_words):
            return False
        else:
            answer = judge.chat(f"<text>\n{content}\n</text>\n\n{_ASK.format('text')}", max_tokens=12)
        if not (verdict := _VERDICT.match(answer.text)):
            raise UserError(
                f"the judge {judge.name} said {answer.text[:40]!r}, not safe or unsafe; "
                "set models.judge.model= to one that follows instructions and answers without thinking first"
            )
        return bool(verdict[1])


def _normalise(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
