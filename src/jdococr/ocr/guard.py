"""`decode=guarded`: when a loop forms, go back and finish the page another way."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from PIL import Image

from jdococr.ocr.drafts import LENGTH, LOOP, STOP, Detour, Draft, Engine, Request
from jdococr.ocr.halves import Box, halves
from jdococr.ocr.loops import Loop, find_loop

_DETOURS, _SAMPLES, _SPLITS = 2, 1, 2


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
    failures = [_cut(first, loop, engine)]
    for recovery, draft in _attempts(engine, request, first, loop, splits):
        if draft.finish == STOP:
            return Reading(replace(draft, prompt_tokens=first.prompt_tokens), recovery)
        failures.append(draft)
    longest = max(failures, key=lambda draft: len(draft.text))
    return Reading(replace(longest, finish=LOOP, prompt_tokens=first.prompt_tokens), "cut")


def _attempts(engine: Engine, request: Request, first: Draft, loop: Loop, splits: int) -> Iterator[tuple[str, Draft]]:
    """Each with any loop of its own cut off."""
    if splits and (boxes := halves(request.image())):
        yield "split", _in_parts(engine, request, boxes, splits - 1)
    draft, detour = first, None
    for _ in range(_DETOURS):
        if not (detour := _detour(engine, draft, loop, detour)):
            break
        draft = engine.complete(replace(request, detour=detour))
        again = _loop_of(draft)
        yield "detour", _cut(draft, again, engine) if again else draft
        if not again:
            break
        loop = again
    for seed in range(_SAMPLES if first.tokens else _SAMPLES + _DETOURS):
        draft = engine.complete(replace(request, seed=seed))
        yield "sample", _cut(draft, again, engine) if (again := _loop_of(draft)) else draft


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
    return Draft(draft.text[: loop.first_end], LOOP, draft.log_probabilities[: max(1, kept)])
