"""The paper's four ways of spoiling clean Markdown."""

import random
import re
from collections.abc import Callable, Sequence

from jdococr.corpus.refining.edits import JUNK, LINE_BREAK, NOISE, NOTE, SPLIT_TABLE

_LABELS = ("※ ", "※{} ", "注{} ", "（注{}） ", "＊{} ", "※{}　", "注{}：")
_PROSE = re.compile(r"^(?!#|\||```| {4}|\[\^).+$", re.MULTILINE)
_TABLE = re.compile(r"^(\|.*\|\n)(\|(?: ?:?-+:? ?\|)+\n)((?:\|.*\|(?:\n|$)){2,})", re.MULTILINE)
_PER_CHARACTERS = 120


def spoil(text: str, kind: str, rng: random.Random, remarks: Sequence[str]) -> str:
    """The same text where the noise has no place in it. `remarks` are short sentences to make notes of."""
    if kind == SPLIT_TABLE:
        return _TABLE.sub(lambda table: _split(table, rng), text, count=1)
    intrusions: dict[str, Callable[[], str]] = {
        LINE_BREAK: lambda: rng.choice(["\n", "\n\n"]),
        NOISE: lambda: "".join(rng.choices(JUNK, k=rng.choice([1, 1, 2]))),
        NOTE: lambda: rng.choice(["{}", "{}", "\n\n{}\n\n"]).format(
            rng.choice(_LABELS).format(rng.randint(1, 9)) + rng.choice(remarks)
        ),
    }
    places = [
        place
        for line in _PROSE.finditer(text)
        for place in range(line.start() + 3, line.end() - 2)
        if _is_open(text, place) and (kind == LINE_BREAK or text[place] != " ")
    ]
    count = 1 if kind == NOTE else rng.randint(1, 2 + len(text) // _PER_CHARACTERS)
    for place in sorted(rng.sample(places, min(count, len(places))), reverse=True):
        # A line is broken at a space where there is one.
        text = text[:place] + intrusions[kind]() + text[place + (kind == LINE_BREAK and text[place] == " ") :]
    return text


def _is_open(text: str, place: int) -> bool:
    """Within a sentence, but not within a Latin word or a number."""
    before, after = text[place - 1], text[place]
    return before not in "。！？ " and (after == " " or not (before.isascii() and after.isascii()))


def _split(table: re.Match[str], rng: random.Random) -> str:
    head, rule, rows = table[1], table[2], table[3].splitlines(keepends=True)
    cut = rng.randrange(1, len(rows))
    # The second half has the head again, or else its first row is taken for one.
    second = (
        [head, rule, *rows[cut:]] if rng.random() < 0.5 or cut == len(rows) - 1 else [rows[cut], rule, *rows[cut + 1 :]]
    )
    return "".join([head, rule, *rows[:cut], "\n", *second])
