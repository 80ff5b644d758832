"""The data of a page's layout, whether it came from a PDF or from an OCR engine."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from jdococr.layout.glyphs import Glyph

# These are the roles that a line can have.
BODY, HEADING, CAPTION, NOTE, CODE = "body", "heading", "caption", "note", "code"
PAGE_NUMBER, RUBY, WATERMARK = "page number", "ruby", "watermark"
# A tagged PDF marks what is not part of its text, such as a running head, as an artifact.
ARTIFACT = "artifact"
# These two characters enclose a superscript in a line's text.
SUP_START, SUP_END = "\ufff9", "\ufffb"
# This matches a character of the scripts that are written without spaces, or of their punctuation.
CJK = re.compile("[\u2460-\u24ff\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff]")
# At a line's end, these may hang out into the margin or the gutter.
HANGING = "、。，．,."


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

    @property
    def is_valid(self) -> bool:
        return self.x0 <= self.x1 and self.y0 <= self.y1

    def flipped(self) -> "Box":
        """Return the box after half a turn around the origin."""
        return Box(-self.x1, -self.y1, -self.x0, -self.y0)

    def intersection(self, other: "Box") -> "Box":
        """Return the part that both boxes have. It is not valid if there is none."""
        return Box(max(self.x0, other.x0), max(self.y0, other.y0), min(self.x1, other.x1), min(self.y1, other.y1))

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


class Tag(NamedTuple):
    """What a tagged PDF says about a piece of its text."""

    # This is BODY, HEADING or ARTIFACT.
    role: str
    # The pieces of one paragraph on one page share this number.
    block: int


@dataclass(slots=True, eq=False)
class Line:
    text: str
    box: Box
    # The font size, or one em, has the same unit as the box.
    size: float
    vertical: bool = False
    # The weight is 0 for roman or Mincho and 1 for sans-serif or Gothic. Medium adds 0.5, and bold adds 2.
    weight: float = 0
    role: str = BODY
    # If the source marks paragraphs, the lines of one paragraph share this number.
    paragraph: int | None = None
    # These are the free space before and after the line in its column. `in_reading_order` sets them.
    indent: float = 0
    room: float = 0
    # These are in reading order. A line from another engine's output has none.
    glyphs: Sequence["Glyph"] = ()
    # A flipped line is upside down or, if it is vertical, runs up the page.
    flipped: bool = False

    @property
    def span(self) -> Box:
        """Return the turned box, with which the same code handles vertical and horizontal text."""
        span = self.box.turned(self.vertical)
        return span.flipped() if self.flipped else span

    @property
    def order(self) -> int | None:
        """Return the line's place in the file's own order, if that is known."""
        return self.glyphs[len(self.glyphs) // 2].order if self.glyphs else None

    @property
    def tag(self) -> Tag | None:
        return self.glyphs[len(self.glyphs) // 2].tag if self.glyphs else None


@dataclass(slots=True, eq=False)
class Table:
    rows: list[list[str]]
    box: Box
    vertical: bool = False
    # This means the same as in `Line`.
    order: int | None = None
    # The ruby in the cells is not part of the rows.
    ruby: Sequence[Line] = ()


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
    # The text of a scanned page was read from its image, so its sizes and positions are rough.
    is_scanned: bool = False
    # Each entry is a reason and a text that the file has, but that is not among the items.
    omitted: list[tuple[str, str]] = field(default_factory=list)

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


def width_in_ems(text: str) -> float:
    return (len(text) + len(CJK.findall(text))) / 2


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


def box_array(boxes: Iterable[Box]) -> np.ndarray:
    """Return one row for each box. NumPy would take five times as long to find that shape by itself."""
    return np.fromiter(chain.from_iterable(boxes), float).reshape(-1, 4)


def centres_of(boxes: np.ndarray) -> np.ndarray:
    return np.asarray((boxes[:, :2] + boxes[:, 2:]) / 2)


def indices_in(points: np.ndarray, box: Box) -> np.ndarray:
    """Return the indices of the points that lie in the box."""
    return np.flatnonzero(((points >= box[:2]) & (points <= box[2:])).all(1))


def cluster(boxes: Sequence[Box], max_gap: float) -> list[list[int]]:
    """Return clusters of indices. A box joins a cluster if it is within `max_gap` of the cluster's bounding box."""
    bounds, clusters = np.empty((0, 4)), list[list[int]]()
    for index in sorted(range(len(boxes)), key=lambda index: -boxes[index].width - boxes[index].height):
        box, members = np.array(boxes[index]), [index]
        while (near := ((bounds[:, :2] <= box[2:] + max_gap) & (bounds[:, 2:] >= box[:2] - max_gap)).all(1)).any():
            joined = np.vstack([box, bounds[near]])
            box, bounds = np.concatenate([joined[:, :2].min(0), joined[:, 2:].max(0)]), bounds[~near]
            for other in np.flatnonzero(near)[::-1]:
                clusters[other] += members
                members = clusters.pop(other)
        bounds = np.vstack([bounds, box])
        clusters.append(members)
    return clusters


def find_gaps(intervals: Iterable[tuple[float, float]], min_width: float) -> list[tuple[float, float]]:
    """Return the start and end of each gap between the intervals that is at least `min_width` wide."""
    gaps, max_end = [], None
    for start, end in sorted(intervals):
        if max_end is not None and start - max_end >= min_width:
            gaps.append((max_end, start))
        max_end = end if max_end is None else max(max_end, end)
    return gaps
