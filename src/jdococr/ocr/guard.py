"""`decode=guarded`: when a loop forms, go back and finish the page another way."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from PIL import Image

from jdococr.errors import Halt, UserError
from jdococr.ocr.drafts import LENGTH, LOOP, STOP, Detour, Draft, Engine, Request
from jdococr.ocr.halves import Box, halves
from jdococr.ocr.loops import Loop, find_loop
from jdococr.score.text import remove_repetition

_DETOURS, _SPLITS = 2, 2
# A detour pays for the one token at which it leaves the likeliest path.
_SLACK = 2


@dataclass(frozen=True)
class Reading:
    draft: Draft
    # How a loop was got past: "split", "detour" or "sample". "cut" if it was not.
    recovery: str | None = None


def read_guarded(engine: Engine, image: Callable[[], Image.Image], limit: int, splits: int = _SPLITS) -> Reading:
    request = Request(image, limit, watch=find_loop)
    first = engine.complete(request)
    if not (loop := _loop_of(first)):
        return Reading(first)
    best = _cut(first, loop, engine)
    try:
        for recovery, draft in _attempts(engine, request, first, loop, splits):
            # An attempt may end only because it gave up, or babbled until it did.
            if draft.finish == STOP and _worth(draft) >= _worth(best) - _SLACK:
                return Reading(replace(draft, prompt_tokens=first.prompt_tokens), recovery)
            if draft.log_probabilities:
                best = max(best, draft, key=_worth)
    except Halt:
        raise
    except UserError:  # such as a strip too narrow for the model; what was read still stands
        pass
    return Reading(replace(best, finish=LOOP, prompt_tokens=first.prompt_tokens), "cut")


def _worth(draft: Draft) -> float:
    """How many more of its tokens the model expects to be right than wrong. Without its word, only length shows."""
    if not draft.log_probabilities:
        return len(draft.text)
    return sum(2 * math.exp(score) - 1 for score in draft.log_probabilities)


def _attempts(
    engine: Engine, request: Request, first: Draft, loop: Loop | None, splits: int
) -> Iterator[tuple[str, Draft]]:
    """Each with any loop of its own cut off. A part of a page gets one try besides splitting, to bound the cost."""
    if splits and (boxes := halves(request.image())):
        yield "split", _in_parts(engine, request, boxes, splits - 1)
    draft, detour = first, None
    for attempt in range(_DETOURS + 1 if splits == _SPLITS else 1):
        detour = _detour(engine, draft, loop, detour) if loop and attempt < _DETOURS else None
        draft = engine.complete(replace(request, detour=detour, seed=None if detour else attempt))
        loop = _loop_of(draft)
        yield "detour" if detour else "sample", _cut(draft, loop, engine) if loop else draft


def _in_parts(engine: Engine, request: Request, boxes: tuple[Box, Box], splits: int) -> Draft:
    def part(box: Box) -> Draft:
        return read_guarded(engine, lambda: request.image().crop(box), request.max_new_tokens, splits).draft

    parts = list(map(part, boxes))
    finish = next((part.finish for part in parts if part.finish != STOP), STOP)
    scores = [score for part in parts for score in part.log_probabilities]
    return Draft("\n".join(filter(None, (part.text for part in parts))), finish, scores)


def _detour(engine: Engine, draft: Draft, loop: Loop, last: Detour | None) -> Detour | None:
    """The second copy starts with words that truly recur. The wrong turn is where the model was least sure."""
    start, end = engine.token_at(draft, loop.first_end), engine.token_at(draft, loop.second_end)
    if start is None or end is None:
        return None
    place = min(range(start, max(end, start + 1)), key=draft.log_probabilities.__getitem__)
    tried = last.tried if last and last.place == place else frozenset()
    return Detour(draft, place, tried | {draft.tokens[place]})


def _loop_of(draft: Draft) -> Loop | None:
    return None if draft.finish == STOP else find_loop(draft.text, at_limit=draft.finish == LENGTH)


def _cut(draft: Draft, loop: Loop, engine: Engine) -> Draft:
    """The loop's own tokens are near certain, and would flatter the confidence."""
    kept = engine.token_at(draft, loop.first_end) or len(draft.log_probabilities) * loop.first_end // len(draft.text)
    return Draft(remove_repetition(draft.text[: loop.first_end]), LOOP, draft.log_probabilities[: max(1, kept)])
