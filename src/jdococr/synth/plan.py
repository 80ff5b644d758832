"""Which text goes on which page, in which layout, font and noise. All of it follows from the seed and page number."""

import random
from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, count, cycle, islice
from operator import itemgetter

from jdococr.errors import UserError
from jdococr.runtime.files import digest
from jdococr.synth.settings import SplitSettings, SynthConfig
from jdococr.synth.texts.text import Text, passages_of

CLEAN, SCAN, AUGRAPHY, COPIED = range(4)
NOISE_NAMES = dict(enumerate(("clean", "scan", "augraphy", "copied")))
# This many further passages are enough to fill a newspaper's page.
_MORE_PASSAGES = 5


@dataclass(frozen=True)
class PagePlan:
    seed: int
    index: int
    text: Text
    # The key identifies the passage, and which of its uses this is. The resume log knows the page by it.
    key: str
    split: str | None
    vertical: bool
    columns: int
    titled: bool
    noise: int
    # A page with room for more takes the passages that follow in its text, and those of other texts in its split.
    rest: tuple[Text, ...] = ()
    others: tuple[Text, ...] = ()

    @property
    def id(self) -> str:
        return f"{self.index:06}"

    def rng(self, purpose: str) -> random.Random:
        """Return a separate rng for each purpose, so that one random choice never changes another."""
        return random.Random(f"{self.seed}/{self.index}/{purpose}")

    def choose_evenly(self, purpose: str, choices: int) -> int:
        return int(_stratified(self.seed, self.index, purpose, choices) * choices)


@dataclass(frozen=True, slots=True)
class EarlierPage:
    """A page that an earlier run made."""

    index: int
    split: str | None
    # This is False if the page has to be made again, because its image was deleted.
    present: bool


class Planner:
    def __init__(self, texts: Sequence[Text], config: SynthConfig) -> None:
        self._config = config
        by_text = [passages_of(text, config.max_characters) for text in texts]
        # The first passage of every text comes first, then the second of those that have one, and so on.
        places = sorted(((own, n) for own in by_text for n in range(len(own))), key=itemgetter(1))
        passages = [own[n] for own, n in places]
        self._positions = {id(own[n]): (own, n + 1) for own, n in places if config.preset.real}
        self.pages = config.pages or len(passages)
        self.unused = max(0, len(passages) - self.pages)
        self._passages = [(passage, passage.fingerprint) for passage in passages[: self.pages]]
        self._groups = _groups(self._passages)
        self._splits = _splits(sorted(set(self._groups.values())), config.splits, config.seed)

    def require_covers(self, earlier: Mapping[str, EarlierPage], folder: object) -> None:
        if gone := len(earlier) - sum(key in earlier for _, key in self._uses()):
            raise UserError(
                f"{folder} has {gone:,} pages that these texts and pages={self.pages} would not make; "
                "texts and pages may only be added, so choose another out="
            )

    def remaining(self, earlier: Mapping[str, EarlierPage]) -> Iterator[PagePlan]:
        """Pages that were made keep their numbers and splits, and the others take the free numbers in order."""
        kept = {self._groups[text.document]: earlier[key].split for text, key in self._uses() if key in earlier}
        taken = {page.index for page in earlier.values()}
        free = (index for index in count() if index not in taken)
        splits = {document: kept.get(group, self._splits[group]) for document, group in self._groups.items()}
        pools: dict[str | None, list[Text]] = {}
        for text, _ in self._passages:
            pools.setdefault(splits[text.document], []).append(text)
        for text, key in self._uses():
            if (page := earlier.get(key)) is None or not page.present:
                plan = self._plan(page.index if page else next(free), text, key, splits[text.document])
                yield self._with_more(plan, pools[plan.split]) if self._config.preset.real else plan

    def _with_more(self, plan: PagePlan, pool: list[Text]) -> PagePlan:
        own, following = self._positions[id(plan.text)]
        drawn = plan.rng("others").sample(pool, min(_MORE_PASSAGES, len(pool)))
        others = tuple(text for text in drawn if text.document != plan.text.document)
        return replace(plan, rest=tuple(own[following : following + _MORE_PASSAGES]), others=others)

    def _uses(self) -> Iterator[tuple[Text, str]]:
        uses: Counter[str] = Counter()
        for passage, fingerprint in islice(cycle(self._passages), self.pages):
            uses[fingerprint] += 1
            yield passage, f"{fingerprint}/{uses[fingerprint]}"

    def _plan(self, index: int, text: Text, key: str, split: str | None) -> PagePlan:
        seed, preset = self._config.seed, self._config.preset
        directions = {"vertical": [True], "horizontal": [False], "both": [False, True]}[preset.direction]
        layouts = [(way, n) for way in directions for n in range(preset.min_columns, preset.max_columns + 1)]
        vertical, columns = layouts[int(_stratified(seed, index, "layout", len(layouts)) * len(layouts))]
        limits = list(accumulate((preset.scan_share, preset.augraphy_share, preset.copy_share)))
        noise = (SCAN, AUGRAPHY, COPIED, CLEAN)[bisect(limits, _stratified(seed, index, "noise", 10))]
        titled = _stratified(seed, index, "title", 4) < preset.title_share
        return PagePlan(seed, index, text, key, split, vertical, columns, titled, noise)


def _stratified(seed: int, index: int, purpose: str, block: int) -> float:
    """Draw a stratified sample from 0 to 1: each run of `block` pages has one value in each `block`th of the range.

    So shares come out exactly, and asking for more pages changes none of the earlier ones.
    """
    rng = random.Random(f"{seed}/{purpose}/{index // block}")
    return (rng.sample(range(block), block)[index % block] + rng.random()) / block


def _groups(passages: list[tuple[Text, str]]) -> dict[str, str]:
    """Join documents that share a passage, by union-find. Otherwise a copy of a test page could be trained on."""
    parents = {passage.document: passage.document for passage, _ in passages}

    def root(document: str) -> str:
        while parents[document] != document:
            parents[document] = document = parents[parents[document]]
        return document

    owners: dict[object, str] = {}
    for passage, _ in passages:
        owner = owners.setdefault((passage.paragraphs, passage.noun), passage.document)
        parents[root(passage.document)] = root(owner)
    return {document: root(document) for document in parents}


def _splits(documents: list[str], settings: SplitSettings, seed: int) -> dict[str, str | None]:
    shares = {name: share for name, share in vars(settings).items() if share}
    held = [name for name, share in shares.items() for _ in range(max(1, round(share * len(documents))))]
    if len(held) >= len(documents):
        raise UserError(f"{len(documents)} documents are too few for these splits; add texts or hold out less")
    ranked = sorted(documents, key=lambda document: digest([seed, document]))
    rest = "train" if shares else None
    return {document: held[rank] if rank < len(held) else rest for rank, document in enumerate(ranked)}
