"""What is asked of an engine, and what it gives back."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

# Of a sampled attempt.
TEMPERATURE = 0.7


@dataclass(frozen=True)
class Completion:
    """One attempt at an image."""

    text: str
    # STOP if the model ended its turn, LENGTH if the token limit did, LOOP if `Request.watch` did.
    finish: str
    # Of each token, the last included. Empty if a server gives none.
    log_probabilities: Sequence[float] = ()
    prompt_tokens: int | None = None
    tokens: Sequence[int] = ()

    @property
    def confidence(self) -> float | None:
        """The geometric mean of the tokens' probabilities."""
        return math.exp(sum(self.log_probabilities) / len(self.log_probabilities)) if self.log_probabilities else None


@dataclass(frozen=True)
class Detour:
    """Go back to after so many tokens of a draft, and there take any token but those that were tried."""

    completion: Completion
    place: int
    tried: frozenset[int]


@dataclass(frozen=True)
class Request:
    # Called when the engine is ready for it, so that waiting pages hold no pixels. A language model gets a text.
    image: Callable[[], Any]
    max_new_tokens: int
    # Shown the text so far every few tokens. True ends the attempt.
    watch: Callable[[str], object] | None = None
    # Samples with this seed. None is greedy.
    seed: int | None = None
    detour: Detour | None = None


class Engine(Protocol):
    # How many threads it takes to keep it busy.
    capacity: int

    def complete(self, request: Request) -> Completion: ...

    def token_at(self, completion: Completion, character: int) -> int | None:
        """How many tokens lie wholly before a character. None if the engine cannot take a detour."""

    def close(self) -> None: ...
