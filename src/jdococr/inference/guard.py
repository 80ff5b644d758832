"""The loop guard, `decode=guarded`: when the model starts to loop, go back and finish the page another way."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from PIL import Image

from jdococr.errors import Halt, UserError
from jdococr.inference.engine import Completion, Detour, Engine, Request
from jdococr.inference.halves import Box, halves
from jdococr.inference.loops import Loop, find_loop
from jdococr.metrics.text import remove_repetition
from jdococr.pages.predictions import LENGTH, LOOP, STOP

_DETOURS, _SPLITS = 2, 2
# A retry may score this much lower, because it has to take one unlikely token to leave the loop.
_TOLERANCE = 2


class Reading(NamedTuple):
    completion: Completion
    # After a loop, this names the method that finished the page: "split", "detour" or "sample". "cut" means none did.
    recovery: str | None = None


def read_guarded(engine: Engine, image: Callable[[], Image.Image], limit: int, splits: int = _SPLITS) -> Reading:
    request = Request(image, limit, watch=find_loop)
    first = engine.complete(request)
    if not (loop := _loop_of(first)):
        return Reading(first)
    best = _cut(first, loop, engine)
    try:
        for recovery, completion in _attempts(engine, request, first, loop, splits):
            # A retry may also stop early or write nonsense, so it has to score as well as the text before the loop.
            if completion.finish == STOP and _quality(completion) >= _quality(best) - _TOLERANCE:
                return Reading(replace(completion, prompt_tokens=first.prompt_tokens), recovery)
            if completion.log_probabilities:
                best = max(best, completion, key=_quality)
    except Halt:
        raise
    except UserError:  # A part may be too narrow for the model, for example. What was read so far is kept.
        pass
    return Reading(replace(best, finish=LOOP, prompt_tokens=first.prompt_tokens), "cut")


def _quality(completion: Completion) -> float:
    """Return the expected right tokens minus wrong ones. If the server gives no log-probabilities, use the length."""
    if not completion.log_probabilities:
        return len(completion.text)
    return sum(2 * math.exp(score) - 1 for score in completion.log_probabilities)


def _attempts(
    engine: Engine, request: Request, first: Completion, loop: Loop | None, splits: int
) -> Iterator[tuple[str, Completion]]:
    """Yield each retry, cut at any loop of its own. To limit the cost, a part of a page gets a split and one retry."""
    if splits and (boxes := halves(request.content())):
        yield "split", _in_parts(engine, request, boxes, splits - 1)
    completion, detour = first, None
    for attempt in range(_DETOURS + 1 if splits == _SPLITS else 1):
        detour = _detour(engine, completion, loop, detour) if loop and attempt < _DETOURS else None
        completion = engine.complete(replace(request, detour=detour, seed=None if detour else attempt))
        loop = _loop_of(completion)
        yield "detour" if detour else "sample", _cut(completion, loop, engine) if loop else completion


def _in_parts(engine: Engine, request: Request, boxes: tuple[Box, Box], splits: int) -> Completion:
    def part(box: Box) -> Completion:
        return read_guarded(engine, lambda: request.content().crop(box), request.max_new_tokens, splits).completion

    parts = list(map(part, boxes))
    finish = next((part.finish for part in parts if part.finish != STOP), STOP)
    scores = [score for part in parts for score in part.log_probabilities]
    return Completion("\n".join(filter(None, (part.text for part in parts))), finish, scores)


def _detour(engine: Engine, completion: Completion, loop: Loop, last: Detour | None) -> Detour | None:
    """Backtrack to the least likely token of the loop's second copy, whose first words may really recur."""
    start, end = engine.token_at(completion, loop.first_end), engine.token_at(completion, loop.second_end)
    if start is None or end is None:
        return None
    index = min(range(start, max(end, start + 1)), key=completion.log_probabilities.__getitem__)
    tried = last.tried if last and last.index == index else frozenset()
    return Detour(completion, index, tried | {completion.tokens[index]})


def _loop_of(completion: Completion) -> Loop | None:
    return None if completion.finish == STOP else find_loop(completion.text, at_limit=completion.finish == LENGTH)


def _cut(completion: Completion, loop: Loop, engine: Engine) -> Completion:
    """Cut the text at the loop. The loop's log-probabilities go too, because they would inflate the confidence."""
    kept = engine.token_at(completion, loop.first_end) or len(completion.log_probabilities) * loop.first_end // len(
        completion.text
    )
    return Completion(
        remove_repetition(completion.text[: loop.first_end]), LOOP, completion.log_probabilities[: max(1, kept)]
    )
