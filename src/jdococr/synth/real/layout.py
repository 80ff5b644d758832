"""A sheet being laid out: its paper and type, and the parts that every kind of page may have."""

import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from jdococr.layout.page import Box
from jdococr.pages.transcription import FOOTER, HEADER
from jdococr.synth.elements.captions import in_kanji_digits
from jdococr.synth.real.spec import BOTTOM, LEFT, RIGHT, TOP, Frame, Item, PageSpec, cut, plain
from jdococr.synth.real.writer import Writer

# In millimetres. The B sizes are Japan's.
_PAPERS = {"A6": (105, 148), "B6": (128, 182), "A5": (148, 210), "B5": (182, 257), "A4": (210, 297)}
_DPI, _LEAST_FONT_PX = (110, 160), 15


@dataclass(frozen=True)
class Kind:
    name: str
    vertical: bool
    # Of every hundred pages.
    count: int
    fill: Callable[["Layout", Box], None]
    papers: str
    points: tuple[float, float]
    leading: tuple[float, float] = (1.7, 2)
    leaves: int = 1


class Layout:
    def __init__(self, kind: Kind, writer: Writer, rng: random.Random) -> None:
        self.writer, self.rng, self.vertical = writer, rng, kind.vertical
        points = rng.uniform(*kind.points)
        dpi = max(rng.uniform(*_DPI), _LEAST_FONT_PX * 72 / points)
        self.em = round(points * dpi / 72)
        width, height = (round(side * dpi / 25.4) for side in _PAPERS[rng.choice(kind.papers.split())])
        self.sheet = PageSpec(kind.name, width * kind.leaves, height, kind.vertical)
        self.leading, self.page = rng.uniform(*kind.leading), rng.randint(2, 280)
        # Where lines start to follow each other, and where they end.
        self.first, self.last = (RIGHT, LEFT) if kind.vertical else (TOP, BOTTOM)
        leaves = [Box(width * n, 0, width * (n + 1), height) for n in range(kind.leaves)]
        side, top = width * rng.uniform(0.07, 0.11), height * rng.uniform(0.075, 0.11)
        side, top = max(side, 3.2 * self.em), max(top, 4.2 * self.em)
        for leaf in leaves[:: -1 if kind.vertical else 1]:
            kind.fill(self, Box(leaf.x0 + side, top, leaf.x1 - side, height - top))
            self.page += 1

    def room(self, box: Box, scale: float = 1) -> float:
        """Characters, with a few to spare."""
        return 1.05 * box.width * box.height / ((self.em * scale) ** 2 * self.leading)

    def add(self, box: Box, items: Iterable[Item], columns: int = 1, scale: float = 1, **more: object) -> None:
        frame = Frame(box, self.vertical, round(self.em * scale), list(items), columns, self.leading)
        self.sheet.frames.append(replace(frame, **more))  # type: ignore[arg-type]
        self.sheet.columns = max(self.sheet.columns, columns)

    def running_head(self, body: Box, share: float = 0.75, numbered: bool = False) -> None:
        """Above the text, towards the outer edge, perhaps with the page's number."""
        if self.rng.random() < share:
            head = [self.writer.spell(self.writer.title[:14].strip()), *[self._number()] * numbered]
            outer = self.rng.choice([self._outer(), self._outer(), "center"])
            text = "　　".join(head[:: -1 if outer == "start" else 1])
            box = Box(body.x0, body.y0 - 3.2 * self.em, body.x1, body.y0 - 1.2 * self.em)
            self.add(box, [plain(HEADER, text, align=outer)], scale=0.8, vertical=False, leading=1.2)

    def page_number(self, body: Box, share: float = 0.85) -> None:
        if self.rng.random() < share:
            align = self.rng.choice([self._outer(), "center"])
            text = self.rng.choice(["{}", "- {} -", "― {} ―"] if align == "center" else ["{}"]).format(self._number())
            box = Box(body.x0, body.y1 + 1.2 * self.em, body.x1, body.y1 + 3.2 * self.em)
            self.add(box, [plain(FOOTER, text, align=align)], scale=0.85, vertical=False, leading=1.2)

    def with_notes(self, body: Box, fill: Callable[[Box, int], None], share: float) -> None:
        """Notes stand where the lines end, behind a rule."""
        count = self.rng.randint(1, 2) * (self.rng.random() < share)
        strip, rest = cut(body, self.last, (2 * count + 1) * 1.25 * self.em, self.em / 2)
        fill(rest if count else body, count)
        if notes := self.writer.notes():
            rule = cut(strip, self.first, 1)[0]
            self.sheet.rules.append(cut(rule, TOP if self.vertical else LEFT, max(rule.width, rule.height) / 3)[0])
            self.add(strip, notes, scale=0.78, leading=1.5)

    def length_em(self, box: Box, columns: int = 1) -> float:
        return ((box.height if self.vertical else box.width) / self.em + 1) / columns - 2

    def _outer(self) -> str:
        return "start" if self.page % 2 == self.vertical else "end"

    def _number(self) -> str:
        return str(self.page) if self.writer.spell is str else in_kanji_digits(self.page)
