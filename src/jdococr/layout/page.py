"""A page as lines and tables with their places, whether a PDF or an OCR engine supplied them."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

BODY, HEADING, CAPTION, NOTE = "body", "heading", "caption", "note"
PAGE_NUMBER, RUBY, WATERMARK = "page number", "ruby", "watermark"
# In a line's text, these stand around a superscript.
RAISED, LOWERED = "\ufff9", "\ufffb"
# Scripts that are written without spaces, and their punctuation.
WIDE = re.compile("[\u2460-\u24ff\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff]")


class Box(NamedTuple):
    """From the page's top left corner."""

    x0: float
    y0: float
    x1: float
    y1: float

    @classmethod
    def around(cls, boxes: Iterable["Box"]) -> "Box":
        x0, y0, x1, y1 = zip(*boxes, strict=True)
        return cls(min(x0), min(y0), max(x1), max(y1))

    @property
    def width(self) -> float:
        return self.x1 - self.x0

    @property
    def height(self) -> float:
        return self.y1 - self.y0

    @property
    def centre(self) -> tuple[float, float]:
        return (self.x0 + self.x1) / 2, (self.y0 + self.y1) / 2

    def turned(self, vertical: bool) -> "Box":
        """So that lines run along x and follow each other along y. Vertical text then needs no logic of its own."""
        return Box(self.y0, -self.x1, self.y1, -self.x0) if vertical else self

    def grown(self, by: float) -> "Box":
        return Box(self.x0 - by, self.y0 - by, self.x1 + by, self.y1 + by)

    def holds(self, x: float, y: float) -> bool:
        return self.x0 <= x <= self.x1 and self.y0 <= y <= self.y1

    def common(self, other: "Box") -> tuple[float, float]:
        """The width and height that both have. A gap is negative."""
        return min(self.x1, other.x1) - max(self.x0, other.x0), min(self.y1, other.y1) - max(self.y0, other.y0)

    def share_in(self, other: "Box") -> float:
        width, height = self.common(other)
        return max(0, width) * max(0, height) / (self.width * self.height or 1)


@dataclass(slots=True, eq=False)
class Line:
    text: str
    box: Box
    # Of its type, in the page's units.
    size: float
    vertical: bool = False
    # 0 for roman or Mincho, 1 for sans-serif or Gothic, and 2 more for bold.
    weight: int = 0
    role: str = BODY
    # Where the source has paragraphs of its own, a number for this line's.
    paragraph: int | None = None
    # Known once it is in reading order: the space between it and its column's start and end.
    indent: float = 0
    room: float = 0

    @property
    def span(self) -> Box:
        return self.box.turned(self.vertical)


@dataclass(slots=True, eq=False)
class Table:
    rows: list[list[str]]
    box: Box
    vertical: bool = False


Item = Line | Table


@dataclass
class PageLayout:
    # From 1.
    number: int
    width: float
    height: float
    items: list[Item] = field(default_factory=list)
    figures: list[Box] = field(default_factory=list)
    # Printed lines that are no part of a table.
    rules: list[Box] = field(default_factory=list)
    # Why its text could not be had.
    error: str | None = None

    @property
    def lines(self) -> list[Line]:
        return [item for item in self.items if isinstance(item, Line)]


def usual_size(lines: Iterable[Line]) -> float:
    """That of the median character."""
    sizes = sorted((line.size, len(line.text)) for line in lines)
    left = sum(count for _, count in sizes) / 2
    return next((size for size, count in sizes if (left := left - count) <= 0), 1.0)


def mostly_vertical(items: Iterable[Item]) -> bool:
    counts = Counter[bool]()
    for item in items:
        counts[item.vertical] += len(item.text) if isinstance(item, Line) else sum(map(len, item.rows))
    return counts[True] > counts[False]


def glue(before: str, after: str) -> str:
    """What stands for a line break: a space between words, and nothing in Japanese."""
    before, after = before.rstrip(LOWERED), after.lstrip(RAISED)
    if not before or not after or WIDE.match(before[-1]) or WIDE.match(after[0]):
        return ""
    return "" if before[-1] in "-/…‥―" or after[0] in "…‥―" else " "


def joined(texts: Iterable[str]) -> str:
    whole = ""
    for text in texts:
        whole += glue(whole[-2:], text) + text
    return whole


def gaps(spans: Iterable[tuple[float, float]], least: float) -> list[tuple[float, float]]:
    """The stretches between the spans that none of them reaches into."""
    found, reach = [], None
    for start, end in sorted(spans):
        if reach is not None and start - reach >= least:
            found.append((reach, start))
        reach = end if reach is None else max(reach, end)
    return found
