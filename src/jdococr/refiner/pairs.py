"""Pairs of noisy and clean text. Training pairs mix noises. Test pairs have one each, and use held-out documents."""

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
from jdococr.refiner.noises import add_noise
from jdococr.runtime.files import Row, digest, read_rows
from jdococr.runtime.text import read_text

CLEAN = "none"
_TABLE_START = re.compile(r"^\|.*\|\n\|(?: ?:?-+:? ?\|)+\n(?:\|.*\|\n){2,3}", re.MULTILINE)
_CLAUSE = re.compile(r"(?<=[、。,] )[^、。\n|]+|(?<=[、。])[^、。\n|]+(?=。)")
_TEST_SHARE = 0.1
# This share of the training pairs stays clean. The others get each additional noise with this probability.
_CLEAN_SHARE, _EXTRA_NOISE_RATE = 0.1, 0.2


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
    held_out = max(1, round(_TEST_SHARE * len(documents)))
    train = _PairSampler(documents[held_out:], characters, random.Random(f"train {seed}"))
    test = _PairSampler(documents[:held_out], characters, random.Random(f"test {seed}"))
    training = [{"id": str(n), **row} for n, row in enumerate(islice(train.mixed(), count or len(train.prose)))]
    testing = (row for kind in (*KINDS, CLEAN) for row in islice(test.with_only(kind), tests))
    return training, [{"id": str(n), **row} for n, row in enumerate(testing)]


class _PairSampler:
    def __init__(self, documents: Sequence[str], characters: int, rng: random.Random) -> None:
        self._rng = rng
        chunks = (text[start:end].strip() for text in documents for start, end in pieces(text, characters))
        self.prose = [chunk for chunk in chunks if characters / 3 < len(chunk) <= 1.5 * characters]
        if not self.prose:
            raise UserError(f"the documents make no chunks of about {characters} characters; give longer ones")
        # A whole table is longer than a short chunk, so its first rows are used as a chunk of their own.
        tables = (table for text in documents for table in _TABLE_START.findall(text + "\n"))
        self._tables = [table.strip() for table in tables if len(table) <= 3 * characters]
        clauses = (clause for chunk in self.prose for clause in _CLAUSE.findall(chunk))
        remarks = [f"{clause}。" for clause in clauses if 5 <= len(clause) <= max(12, characters / 5)]
        self._remarks = remarks or ["本文を参照。"]
        rng.shuffle(self.prose)
        rng.shuffle(self._tables)

    def mixed(self) -> Iterator[Row]:
        tables = cycle(self._tables)
        for text in cycle(self.prose):
            kind = self._rng.choice([kind for kind in KINDS if kind != SPLIT_TABLE or self._tables])
            noisy = text = next(tables) if kind == SPLIT_TABLE else text
            if self._rng.random() > _CLEAN_SHARE:
                extra = [other for other in KINDS[:3] if other != kind and self._rng.random() < _EXTRA_NOISE_RATE]
                for noise in (kind, *extra):
                    noisy = add_noise(noisy, noise, self._rng, self._remarks)
            yield {"input": noisy, "text": text}

    def with_only(self, kind: str) -> Iterator[Row]:
        for text in self._tables if kind == SPLIT_TABLE else self._rng.sample(self.prose, len(self.prose)):
            noisy = text if kind == CLEAN else add_noise(text, kind, self._rng, self._remarks)
            if noisy != text or kind == CLEAN:
                yield {"input": noisy, "text": text, "noise": kind}
