"""What the annotations say of one scan, in the same form for both parts."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from jdococr.layout.boxes import Box
from jdococr.layout.page import BODY

# Part 1 writes this for a character that its transcribers could not read.
UNREADABLE = "▣"
Point = tuple[float, float]


@dataclass(frozen=True)
class AnnotatedLine:
    text: str
    # These are the corners of the line's own box, or of its characters' boxes.
    points: list[Point]
    # This is None if the file does not say.
    vertical: bool | None = None
    # This runs along the line or across it, and so shows the skew. An upright box has none.
    axis: tuple[Point, Point] | None = None
    role: str = BODY


@dataclass
class Scan:
    id: str
    image_name: str
    lines: list[AnnotatedLine] = field(default_factory=list)
    # Each table is given by its corners.
    tables: list[list[Point]] = field(default_factory=list)
    may_be_spread: bool = True
    # Part 2 says which lines are ruby or running heads. In part 1 only their size and position show it.
    has_roles: bool = False
    # This counts the regions without text that may still show some, such as seals, figures and running heads.
    unlabelled: int = 0
    # This is true if some of the body, such as a formula, was not transcribed.
    is_incomplete: bool = False


def numbers(values: Iterable[str | float]) -> list[float]:
    coordinates = [float(value) for value in values]
    if not all(abs(value) < 1e6 for value in coordinates):
        raise ValueError(f"{coordinates} are not positions on a scan")
    return coordinates


def corners(box: Box) -> list[Point]:
    return [(box.x0, box.y0), (box.x1, box.y0), (box.x1, box.y1), (box.x0, box.y1)]


def upright_box(points: Iterable[Point], skew: float = 0) -> Box:
    """Return the box around the points, once a skew of this many radians is undone."""
    cos, sin = math.cos(skew), math.sin(skew)
    xs, ys = zip(*((x * cos + y * sin, y * cos - x * sin) for x, y in points), strict=True)
    return Box(min(xs), min(ys), max(xs), max(ys))
