"""The paper's four kinds of noise, which turn clean Markdown into training input."""

import random
import re
from collections.abc import Callable, Sequence

from jdococr.corpus.refining.edits import JUNK, LINE_BREAK, NOISE, NOTE, SPLIT_TABLE

_LABELS = ("※ ", "※{} ", "注{} ", "（注{}） ", "＊{} ", "※{}　", "注{}：")
_PROSE = re.compile(r"^(?!#|\||```| {4}|\[\^).+$", re.MULTILINE)
_TABLE = re.compile(r"^(\|.*\|\n)(\|(?: ?:?-+:? ?\|)+\n)((?:\|.*\|(?:\n|$)){2,})", re.MULTILINE)
_CHARACTERS_PER_INSERTION = 120


def add_noise(text: str, kind: str, rng: random.Random, remarks: Sequence[str]) -> str:
    """Add one kind of noise, if the text has a place for it. `remarks` are short sentences to insert as notes."""
    if kind == SPLIT_TABLE:
        return _TABLE.sub(lambda table: _split_table(table, rng), text, count=1)
    insertions: dict[str, Callable[[], str]] = {
        LINE_BREAK: lambda: rng.choice(["\n", "\n\n"]),
        NOISE: lambda: "".join(rng.choices(JUNK, k=rng.choice([1, 1, 2]))),
        NOTE: lambda: rng.choice(["{}", "{}", "\n\n{}\n\n"]).format(
            rng.choice(_LABELS).format(rng.randint(1, 9)) + rng.choice(remarks)
        ),
    }
    indices = [
        index
        for line in _PROSE.finditer(text)
        for index in range(line.start() + 3, line.end() - 2)
        if _can_insert(text, index) and (kind == LINE_BREAK or text[index] != " ")
    ]
    count = 1 if kind == NOTE else rng.randint(1, 2 + len(text) // _CHARACTERS_PER_INSERTION)
    for index in sorted(rng.sample(indices, min(count, len(indices))), reverse=True):
        # A line break at a space replaces that space.
        text = text[:index] + insertions[kind]() + text[index + (kind == LINE_BREAK and text[index] == " ") :]
    return text


def _can_insert(text: str, index: int) -> bool:
    """Tell whether `index` is inside a sentence, but not inside a Latin word or a number."""
    before, after = text[index - 1], text[index]
    return before not in "。！？ " and (after == " " or not (before.isascii() and after.isascii()))


def _split_table(table: re.Match[str], rng: random.Random) -> str:
    head, rule, rows = table[1], table[2], table[3].splitlines(keepends=True)
    cut = rng.randrange(1, len(rows))
    # The second half either repeats the header, or uses its first row as the header.
    repeats_head = rng.random() < 0.5 or cut == len(rows) - 1
    second = [head, rule, *rows[cut:]] if repeats_head else [rows[cut], rule, *rows[cut + 1 :]]
    return "".join([head, rule, *rows[:cut], "\n", *second])
