"""The data of a page's layout, whether it came from a PDF or from an OCR engine."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from jdococr.layout.glyphs import Glyph

# These are the roles that a line can have.
BODY, HEADING, CAPTION, NOTE = "body", "heading", "caption", "note"
PAGE_NUMBER, RUBY, WATERMARK = "page number", "ruby", "watermark"
# These two characters enclose a superscript in a line's text.
SUP_START, SUP_END = "\ufff9", "\ufffb"
# This matches a character of the scripts that are written without spaces, or of their punctuation.
CJK = re.compile("[\u2460-\u24ff\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff]")


class Box(NamedTuple):
    """A rectangle. The origin is the page's top left corner, and y grows downwards."""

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
    def area(self) -> float:
        return self.width * self.height

    @property
    def centre(self) -> tuple[float, float]:
        return (self.x0 + self.x1) / 2, (self.y0 + self.y1) / 2

    def turned(self, vertical: bool) -> "Box":
        """Return the box's span: the box in coordinates where lines run along x and follow each other along y."""
        return Box(self.y0, -self.x1, self.y1, -self.x0) if vertical else self

    def expanded(self, by: float) -> "Box":
        return Box(self.x0 - by, self.y0 - by, self.x1 + by, self.y1 + by)

    def contains(self, x: float, y: float) -> bool:
        return self.x0 <= x <= self.x1 and self.y0 <= y <= self.y1

    def overlap(self, other: "Box") -> tuple[float, float]:
        """Return how far the two boxes overlap along x and along y. A negative value is a gap."""
        return min(self.x1, other.x1) - max(self.x0, other.x0), min(self.y1, other.y1) - max(self.y0, other.y0)

    def share_in(self, other: "Box") -> float:
        """Return the share of this box's area that lies inside the other box."""
        width, height = self.overlap(other)
        return max(0, width) * max(0, height) / (self.area or 1)


@dataclass(slots=True, eq=False)
class Line:
    text: str
    box: Box
    # The font size, or one em, has the same unit as the box.
    size: float
    vertical: bool = False
    # The weight is 0 for roman or Mincho and 1 for sans-serif or Gothic. Bold adds 2.
    weight: int = 0
    role: str = BODY
    # If the source marks paragraphs, the lines of one paragraph share this number.
    paragraph: int | None = None
    # These are the free space before and after the line in its column. `in_reading_order` sets them.
    indent: float = 0
    room: float = 0
    # These are in reading order. A line from another engine's output has none.
    glyphs: Sequence["Glyph"] = ()

    @property
    def span(self) -> Box:
        """Return the turned box, with which the same code handles vertical and horizontal text."""
        return self.box.turned(self.vertical)


@dataclass(slots=True, eq=False)
class Table:
    rows: list[list[str]]
    box: Box
    vertical: bool = False


Item = Line | Table


@dataclass
class PageLayout:
    # Pages count from 1.
    number: int
    width: float
    height: float
    items: list[Item] = field(default_factory=list)
    figures: list[Box] = field(default_factory=list)
    # A rule is a printed straight line. Those that belong to a table are not listed.
    rules: list[Box] = field(default_factory=list)
    # If the page's text could not be read, this says why.
    error: str | None = None

    @property
    def lines(self) -> list[Line]:
        return [item for item in self.items if isinstance(item, Line)]


def median_size(lines: Iterable[Line]) -> float:
    """Return the median font size over all characters of the lines."""
    sizes = sorted((line.size, len(line.text)) for line in lines)
    remaining = sum(count for _, count in sizes) / 2
    return next((size for size, count in sizes if (remaining := remaining - count) <= 0), 1.0)


def mostly_vertical(items: Iterable[Item]) -> bool:
    counts = Counter[bool]()
    for item in items:
        counts[item.vertical] += len(item.text) if isinstance(item, Line) else sum(map(len, item.rows))
    return counts[True] > counts[False]


def separator(before: str, after: str) -> str:
    """Return what replaces a line break: a space between Latin words, and nothing in Japanese."""
    before, after = before.rstrip(SUP_END), after.lstrip(SUP_START)
    if not before or not after or CJK.match(before[-1]) or CJK.match(after[0]):
        return ""
    return "" if before[-1] in "-/…‥―" or after[0] in "…‥―" else " "


def join_lines(texts: Iterable[str]) -> str:
    joined = ""
    for text in texts:
        joined += separator(joined[-2:], text) + text
    return joined


def find_gaps(intervals: Iterable[tuple[float, float]], min_width: float) -> list[tuple[float, float]]:
    """Return the start and end of each gap between the intervals that is at least `min_width` wide."""
    gaps, max_end = [], None
    for start, end in sorted(intervals):
        if max_end is not None and start - max_end >= min_width:
            gaps.append((max_end, start))
        max_end = end if max_end is None else max(max_end, end)
    return gaps
