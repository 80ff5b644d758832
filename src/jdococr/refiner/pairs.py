"""Pairs of spoilt and clean text: mixed noises to train on, and one at a time, from other documents, to test on."""

import random
import re
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path

from jdococr.corpus.refining.edits import KINDS, SPLIT_TABLE
from jdococr.corpus.refining.pieces import pieces
from jdococr.errors import UserError
from jdococr.pages.inputs import find_files
from jdococr.pages.page import text_of
from jdococr.refiner.noises import spoil
from jdococr.runtime.files import Row, digest, read_rows, read_text

CLEAN = "none"
_TABLE_START = re.compile(r"^\|.*\|\n\|(?: ?:?-+:? ?\|)+\n(?:\|.*\|\n){2,3}", re.MULTILINE)
_TEST_SHARE = 0.1
# Of the training pairs: those left clean, and the chance of each further noise in the others.
_CLEAN_SHARE, _FURTHER = 0.1, 0.2


def read_clean(paths: Sequence[str]) -> list[str]:
    documents: list[str] = []
    for path in find_files(paths, {".md", ".markdown", ".jsonl"}, "Markdown files"):
        if path.suffix.lower() != ".jsonl":
            documents.append(read_text(path))
        elif any(path.samefile(Path(typed).expanduser()) for typed in paths):
            documents += [text_of(row, place) for place, row in read_rows(path)]
    documents = sorted({text for text in documents if text.strip()}, key=digest)
    if len(documents) < 2:
        raise UserError(f"{paths[0]}: the refiner needs two documents or more, so that it is tested on unseen ones")
    return documents


def make_pairs(
    documents: Sequence[str], characters: int, count: int | None, tests: int, seed: int
) -> tuple[list[Row], list[Row]]:
    held = max(1, round(_TEST_SHARE * len(documents)))
    train, test = (
        _Stock(some, characters, random.Random(f"{name} {seed}"))
        for name, some in (("train", documents[held:]), ("test", documents[:held]))
    )
    training = list(islice(train.mixed(), count or len(train.prose)))
    testing = [row for kind in (*KINDS, CLEAN) for row in islice(test.with_only(kind), tests)]
    return [{"id": str(n), **row} for n, row in enumerate(training)], [
        {"id": str(n), **row} for n, row in enumerate(testing)
    ]


class _Stock:
    def __init__(self, documents: Sequence[str], characters: int, rng: random.Random) -> None:
        self._rng = rng
        cut = (text[start:end].strip() for text in documents for start, end in pieces(text, characters))
        self.prose = [piece for piece in cut if characters / 3 < len(piece) <= 1.5 * characters]
        # A table is longer than a short piece, so its first rows make one of their own.
        self._tables = [
            t[0].strip()
            for text in documents
            for t in _TABLE_START.finditer(text + "\n")
            if len(t[0]) <= 3 * characters
        ]
        clauses = (
            clause
            for piece in self.prose
            for clause in re.findall(r"(?<=[、。,] )[^、。\n|]+|(?<=[、。])[^、。\n|]+(?=。)", piece)
        )
        self._remarks = [f"{clause}。" for clause in clauses if 5 <= len(clause) <= max(12, characters / 5)] or [
            "本文を参照。"
        ]
        if not self.prose:
            raise UserError(f"the documents make no pieces of about {characters} characters; give longer ones")
        for some in (self.prose, self._tables):
            rng.shuffle(some)

    def mixed(self) -> Iterator[Row]:
        tables = cycle(self._tables)
        for text in cycle(self.prose):
            kind = self._rng.choice([kind for kind in KINDS if kind != SPLIT_TABLE or self._tables])
            noisy = text = next(tables) if kind == SPLIT_TABLE else text
            if self._rng.random() > _CLEAN_SHARE:
                for one in [
                    kind,
                    *(other for other in KINDS[:3] if other != kind and self._rng.random() < _FURTHER),
                ]:
                    noisy = spoil(noisy, one, self._rng, self._remarks)
            yield {"input": noisy, "text": text}

    def with_only(self, kind: str) -> Iterator[Row]:
        for text in self._tables if kind == SPLIT_TABLE else self._rng.sample(self.prose, len(self.prose)):
            if (
                noisy := text if kind == CLEAN else spoil(text, kind, self._rng, self._remarks)
            ) != text or kind == CLEAN:
                yield {"input": noisy, "text": text, "noise": kind}
