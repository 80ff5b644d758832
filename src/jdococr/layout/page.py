"""The data of a page's layout, whether it came from a PDF or from an OCR engine."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from jdococr.layout.boxes import Box
from jdococr.layout.glyphs import Glyph, Tag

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
    glyphs: Sequence[Glyph] = ()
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

    def is_in_figure(self, line: Line) -> bool:
        return any(line.box.share_in(figure) > 0.7 for figure in self.figures)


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


def without_marks(text: str) -> str:
    """Remove the marks around superscripts, and keep their text."""
    return text.replace(SUP_START, "").replace(SUP_END, "")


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
