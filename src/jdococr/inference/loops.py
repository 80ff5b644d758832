"""Telling a loop from text that truly repeats, by how long it has gone on."""

import re
from dataclasses import dataclass

from rapidfuzz.distance import Levenshtein

from jdococr.metrics.text import closing_run

# A leader of dots is shorter than the least run, and a table has fewer equal cells than the copies.
_LEAST_RUN, _SHORT_COPIES, _LONG_RUN, _LONG_COPIES = 256, 36, 1024, 4
# Text that has used up the token limit has failed already, and far less shows why.
_LAST_RUN, _LAST_COPIES, _LAST_NEAR_RUN = 8, 3, 96
# Near-repeats are compared in blocks of whole periods, of at least this many characters.
_BLOCK, _LIKENESS, _ANCHOR = 24, 0.8, 4
# Spacing, leaders and rules make any two lines look alike.
_FILLER = re.compile(r"\s+|([^\w\s])(?:\s?\1){2,}")
# Japanese is also weighed alone, or a table's markup would outweigh its cells.
_LETTERS = re.compile(r"\w+"), re.compile("[ぁ-ヺ一-鿿]+")
_NEWS = 0.25


@dataclass(frozen=True)
class Loop:
    """Where in the text its first copy ends, and its second."""

    first_end: int
    second_end: int


def find_loop(text: str, at_limit: bool = False) -> Loop | None:
    """The loop that the text ends in."""
    text = text.rstrip("\ufffd")
    if not at_limit and not _recurs(text):
        return None
    run, period = closing_run(text, _LAST_COPIES)
    needed = _LAST_RUN if at_limit else max(_LEAST_RUN, min(_SHORT_COPIES * period, _LONG_RUN), _LONG_COPIES * period)
    exact = Loop(len(text) - run + period, len(text) - run + 2 * period)
    if run >= needed:
        return exact
    near = _near_loop(text, *((_LAST_NEAR_RUN, _LAST_COPIES) if at_limit else (_LONG_RUN, _LONG_COPIES)))
    return exact if near and run > (len(text) - near.first_end) / 2 else near


def _recurs(text: str) -> bool:
    """A glance that spares most text the rest: a third of the pieces of its end have stood twice before."""
    pieces = (text[-end:][:_ANCHOR] for end in range(_ANCHOR, 2 * _BLOCK + 1, _ANCHOR))
    return len(text) >= _LEAST_RUN and sum(text.count(piece) >= 3 for piece in pieces) >= 4


def _near_loop(text: str, least_run: int, least_copies: int) -> Loop | None:
    """Each block is like the one before it, though the copies may count upwards or drift."""
    solid = _FILLER.sub("", text)
    if len(solid) < least_run:
        return None
    runs = []
    for period in _periods(solid):
        block = period * -(-_BLOCK // period)
        start, likenesses = len(solid) - block, []
        while start >= block and (likeness := _likeness(solid[start - block : start], solid[start : start + block])):
            start -= block
            likenesses.append(likeness)
        if len(solid) - start >= max(least_run, least_copies * block) and _says_little(solid[start:], block):
            runs.append((-round(sum(likenesses) / len(likenesses), 1), period, start))
    if not runs:
        return None
    _, period, start = min(runs)
    while start > 0 and solid[start - 1] == solid[start - 1 + period]:  # it began somewhere in the block before
        start -= 1
    places = [
        place for place, character in enumerate(_FILLER.sub(lambda run: " " * len(run[0]), text)) if character != " "
    ]
    return Loop(places[start + period], places[start + 2 * period])


def _says_little(run: str, block: int) -> bool:
    """The rows of a table are alike too, but each brings new words or figures. A counter or a slip brings few."""
    for letters in _LETTERS:
        first, whole = ("".join(letters.findall(text)) for text in (run[:block], run))
        triples = {whole[start : start + 3] for start in range(len(first), len(whole) - 2)}
        if sum(triple not in first for triple in triples) > _NEWS * len(whole):
            return False
    return True


def _periods(text: str) -> list[int]:
    """How far back a few pieces of the end last stood."""
    periods = set()
    for start in range(len(text) - _ANCHOR, max(0, len(text) - 2 * _BLOCK), -_ANCHOR):
        earlier = start
        for _ in range(2):
            earlier = text.rfind(text[start : start + _ANCHOR], 0, earlier + _ANCHOR - 1)
            if earlier < 0:
                break
            periods.add(start - earlier)
    return sorted(periods)


def _likeness(one: str, other: str) -> float:
    """Zero if they are not alike."""
    return Levenshtein.normalized_similarity(one, other, score_cutoff=_LIKENESS)
