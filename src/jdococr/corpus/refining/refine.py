"""Running the refiner on a document, piece by piece, on any engine."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from jdococr.corpus.refining.edits import NOTE, Edit, apply_edits, judge, possible_edits
from jdococr.corpus.refining.pieces import pieces
from jdococr.corpus.settings import CorpusConfig, RefineSettings
from jdococr.corpus.store import Converted
from jdococr.errors import Halt
from jdococr.inference.load import load_system
from jdococr.inference.settings import DecodeSettings
from jdococr.inference.system import FREE
from jdococr.models.spec import TEXT, resolve
from jdococr.ocr.settings import OcrConfig
from jdococr.runtime.files import Row, read_json

INSTRUCTION = "Copy this OCR text without its stray line breaks, table splits, noise characters and mixed-in notes."
# This file lies beside the weights, and has the length of the pieces that they were trained on.
TRAINED_ON, CHARACTERS = "refiner.json", 600
# This function returns the model's answer to each text.
Ask = Callable[[Sequence[str]], list[str]]


class Refiner:
    free = FREE

    def __init__(self, config: CorpusConfig) -> None:
        spec = resolve(config.model) if config.model.path else None
        if spec and spec.family != TEXT:
            raise Halt(f"{spec.path} reads images; the refiner is a language model, such as jdococr refiner trains")
        metadata = Path(str(spec.path), TRAINED_ON) if spec else None
        trained = read_json(metadata)["characters"] if metadata and metadata.exists() else None
        self.limits = replace(config.refine, characters=config.refine.characters or trained or CHARACTERS)
        model = replace(config.model, prompt=config.model.prompt or (None if trained else INSTRUCTION))
        decode = DecodeSettings(max_new_tokens=9 * (self.limits.characters or 0), repetition_penalty=1.0)
        self._system = load_system(OcrConfig(model=model, decode=decode, engine=config.engine, ray=config.ray, seed=0))
        self.name, self.settings = self._system.name, self._system.settings

    @contextmanager
    def started(self) -> Iterator[Ask]:
        """Start the engine. Any number of threads may call the result, and their texts share the engine's batch."""
        with self._system.started() as (read, capacity), ThreadPoolExecutor(capacity) as pool:
            yield lambda texts: [row["pred"] for row in pool.map(read, texts)]
            pool.shutdown(cancel_futures=True)

    def refined(self, converted: Converted, ask: Ask) -> Converted:
        markdown, notes, log = refine(converted.markdown, ask, self.limits)
        first = 1 + max(map(int, re.findall(r"^\[\^(\d+)\]: ", markdown, re.MULTILINE)), default=0)
        markdown += "".join(f"\n[^{number}]: {note}\n" for number, note in enumerate(notes, first))
        return replace(converted, markdown=markdown, removed=[*converted.removed, *log])


def refine(markdown: str, ask: Ask, limits: RefineSettings) -> tuple[str, list[str], list[Row]]:
    """Return the refined text, the notes that were moved out of it, and a row for each edit made or rejected."""
    possible = possible_edits(markdown)
    starts, asked = [edit.spans[0][0] for edit in possible], []
    for start, end in pieces(markdown, limits.characters or CHARACTERS, [edit.extent for edit in possible]):
        # A piece in which no edit is possible is not sent to the model.
        if candidates := possible[bisect_left(starts, start) : bisect_left(starts, end)]:
            asked.append((start, end, candidates))
    edits: list[Edit] = []
    log: list[Row] = []
    answers = ask([markdown[start:end].strip() for start, end, _ in asked])
    for (start, end, candidates), answer in zip(asked, answers, strict=True):
        accepted, rejected = judge(markdown, start, end, candidates, answer, limits.max_deleted)
        edits += accepted
        log += [{"page": None, "reason": f"refiner, rejected: {why}", "text": text} for why, text in rejected]
    for edit in edits:
        start, end = edit.extent
        text = f"{markdown[max(0, start - 8) : start]}⟦{markdown[start:end]}⟧{markdown[end : end + 8]}"
        log.append({"page": None, "reason": f"refiner: {edit.kind}", "text": text})
    notes = [markdown[slice(*edit.spans[0])].strip() for edit in edits if edit.kind == NOTE]
    return apply_edits(markdown, edits), notes, log
