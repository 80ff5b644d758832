"""The layout of one page: its paper size, its font size, and the parts that any kind of page may have."""

import random
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from jdococr.layout.boxes import Box
from jdococr.pages.transcription import FOOTER, HEADER
from jdococr.synth.elements.captions import in_kanji_digits
from jdococr.synth.real.content import ContentBuilder
from jdococr.synth.real.spec import BOTTOM, LEFT, RIGHT, TOP, Frame, Item, plain, split_box

# The sizes are in millimetres. The B sizes are the Japanese ones.
_PAPER_SIZES = {"A6": (105, 148), "B6": (128, 182), "A5": (148, 210), "B5": (182, 257), "A4": (210, 297)}
_JAPANESE = re.compile("[　〇々ぁ-ゖァ-ヶ一-鿿]+")
_DPI, _MIN_FONT_PX = (110, 160), 15


@dataclass(frozen=True)
class Kind:
    name: str
    vertical: bool
    # This many of every hundred pages are of this kind.
    count: int
    fill: Callable[["PageLayout", Box], None]
    papers: str
    points: tuple[float, float]
    leading: tuple[float, float] = (1.7, 2)
    facing_pages: int = 1


class PageLayout:
    def __init__(self, kind: Kind, content: ContentBuilder, rng: random.Random) -> None:
        self.content, self.rng, self.vertical = content, rng, kind.vertical
        points = rng.uniform(*kind.points)
        dpi = max(rng.uniform(*_DPI), _MIN_FONT_PX * 72 / points)
        self.em = round(points * dpi / 72)
        width, height = (round(side * dpi / 25.4) for side in _PAPER_SIZES[rng.choice(kind.papers.split())])
        self.size, self.columns = (width * kind.facing_pages, height), 1
        # The frames are in reading order, and their text may overflow. Each rule is a thin box.
        self.frames: list[Frame] = []
        self.rules: list[Box] = []
        self.leading, self.number = rng.uniform(*kind.leading), rng.randint(2, 280)
        # These are the sides of the first line and of the last line.
        self.first_side, self.last_side = (RIGHT, LEFT) if kind.vertical else (TOP, BOTTOM)
        side, top = width * rng.uniform(0.07, 0.11), height * rng.uniform(0.075, 0.11)
        side, top = max(side, 3.2 * self.em), max(top, 4.2 * self.em)
        for index in range(kind.facing_pages)[:: -1 if kind.vertical else 1]:
            kind.fill(self, Box(width * index + side, top, width * (index + 1) - side, height - top))
            self.number += 1

    def capacity(self, box: Box, scale: float = 1) -> float:
        """Return how many characters fill the box, with a few to spare."""
        return 1.05 * box.width * box.height / ((self.em * scale) ** 2 * self.leading)

    def add(self, box: Box, items: Iterable[Item], columns: int = 1, scale: float = 1, **options: object) -> None:
        frame = Frame(box, self.vertical, round(self.em * scale), list(items), columns, self.leading)
        self.frames.append(replace(frame, **options))  # type: ignore[arg-type]
        self.columns = max(self.columns, columns)

    def running_head(self, body: Box, share: float = 0.75, numbered: bool = False, from_right: bool = False) -> None:
        """With probability `share`, add a running head above the text. It may include the page number."""
        if self.rng.random() < share:
            head = [self.content.spell(self.content.title[:14].strip()), *[self._folio()] * numbered]
            outer = self.rng.choice([self._outer(), self._outer(), "center"])
            text = "　　".join(head[:: -1 if outer == "start" else 1])
            box = Box(body.x0, body.y0 - 3.2 * self.em, body.x1, body.y0 - 1.2 * self.em)
            # Latin letters and digits ran from the left even then.
            item = replace(plain(HEADER, text, align=outer), from_right=from_right and bool(_JAPANESE.fullmatch(text)))
            self.add(box, [item], scale=0.8, vertical=False, leading=1.2)

    def page_number(self, body: Box, share: float = 0.85) -> None:
        if self.rng.random() < share:
            align = self.rng.choice([self._outer(), "center"])
            text = self.rng.choice(["{}", "- {} -", "― {} ―"] if align == "center" else ["{}"]).format(self._folio())
            box = Box(body.x0, body.y1 + 1.2 * self.em, body.x1, body.y1 + 3.2 * self.em)
            self.add(box, [plain(FOOTER, text, align=align)], scale=0.85, vertical=False, leading=1.2)

    def with_notes(self, body: Box, fill: Callable[[Box, int], None], share: float) -> None:
        """Fill the body. With probability `share`, put notes after its last line, behind a rule."""
        count = self.rng.randint(1, 2) * (self.rng.random() < share)
        strip, rest = split_box(body, self.last_side, (2 * count + 1) * 1.25 * self.em, self.em / 2)
        fill(rest if count else body, count)
        if notes := self.content.notes():
            rule = split_box(strip, self.first_side, 1)[0]
            self.rules.append(split_box(rule, TOP if self.vertical else LEFT, max(rule.width, rule.height) / 3)[0])
            self.add(strip, notes, scale=0.78, leading=1.5)

    def length_em(self, box: Box, columns: int = 1) -> float:
        return ((box.height if self.vertical else box.width) / self.em + 1) / columns - 2

    def _outer(self) -> str:
        return "start" if self.number % 2 == self.vertical else "end"

    def _folio(self) -> str:
        return str(self.number) if self.content.spell is str else in_kanji_digits(self.number)
