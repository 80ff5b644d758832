"""A document through the refiner, piece by piece, on any of our engines."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from jdococr.corpus.refining.edits import NOTE, Edit, applied, judge, possible_edits
from jdococr.corpus.refining.pieces import pieces
from jdococr.corpus.settings import CorpusConfig, RefineSettings
from jdococr.corpus.store import Converted
from jdococr.errors import Halt
from jdococr.inference.settings import DecodeSettings, EngineSettings
from jdococr.inference.system import FREE, system_for
from jdococr.models.settings import ModelSettings
from jdococr.models.spec import TEXT, resolve
from jdococr.pages.page import Page, TextInput
from jdococr.runtime.files import Row, read_json

INSTRUCTION = "Copy this OCR text without its stray line breaks, table splits, noise characters and mixed-in notes."
# Beside the weights, the length of the pieces that they were trained on.
TRAINED_ON, CHARACTERS = "refiner.json", 600
# The model's answer to each text.
Ask = Callable[[Sequence[str]], list[str]]


@dataclass
class _Reading:
    model: ModelSettings
    decode: DecodeSettings
    engine: EngineSettings
    ray: str | None
    seed: int = 0
    workers: int | None = None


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
        self._system = system_for(_Reading(model, decode, config.engine, config.ray))
        self.name, self.settings = self._system.name, self._system.settings

    @contextmanager
    def asking(self) -> Iterator[Ask]:
        """Any number of threads may ask. Their texts share the engine's batch."""
        with self._system.started() as (read, capacity), ThreadPoolExecutor(capacity) as pool:
            yield lambda texts: list(
                pool.map(lambda text: read(Page("piece", "", "", TextInput(text, "a piece")))["pred"], texts)
            )
            pool.shutdown(cancel_futures=True)

    def refined(self, converted: Converted, ask: Ask) -> Converted:
        markdown, notes, log = refine(converted.markdown, ask, self.limits)
        first = 1 + max(map(int, re.findall(r"^\[\^(\d+)\]: ", markdown, re.MULTILINE)), default=0)
        markdown += "".join(f"\n[^{number}]: {note}\n" for number, note in enumerate(notes, first))
        return replace(converted, markdown=markdown, removed=[*converted.removed, *log])


def refine(markdown: str, ask: Ask, limits: RefineSettings) -> tuple[str, list[str], list[Row]]:
    """The mended text, the notes that were taken out of it, and a row for everything done or refused."""
    possible = possible_edits(markdown)
    starts, asked = [edit.spans[0][0] for edit in possible], []
    for start, end in pieces(
        markdown, limits.characters or CHARACTERS, [(e.spans[0][0], e.spans[-1][1]) for e in possible]
    ):
        # Where nothing could be mended, the model has nothing to say.
        if own := possible[bisect_left(starts, start) : bisect_left(starts, end)]:
            asked.append((start, end, own))
    edits: list[Edit] = []
    log: list[Row] = []
    for (start, end, own), answer in zip(
        asked, ask([markdown[start:end].strip() for start, end, _ in asked]), strict=True
    ):
        verdict = judge(markdown, start, end, own, answer, limits.max_deleted)
        edits += verdict.edits
        log += [{"page": None, "reason": f"refiner, rejected: {why}", "text": text} for why, text in verdict.rejected]
    for edit in edits:
        start, end = edit.spans[0][0], edit.spans[-1][1]
        text = f"{markdown[max(0, start - 8) : start]}⟦{markdown[start:end]}⟧{markdown[end : end + 8]}"
        log.append({"page": None, "reason": f"refiner: {edit.kind}", "text": text})
    notes = [markdown[slice(*edit.spans[0])].strip() for edit in edits if edit.kind == NOTE]
    return applied(markdown, edits), notes, log
