"""Lines that stand apart from the text at a page's edge. Sizes are in ems of the text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from jdococr.layout.page import Box, Item, Line, PageLayout, gaps, mostly_vertical

TOP, BOTTOM, LEFT, RIGHT = SIDES = range(4)
# Of the page, the part at each edge where furniture can be.
MARGIN = 0.2
_THICKEST_STRIP, _ZONE = 3.5, 0.8
# So few characters may run either way.
_SHORT = 3


@dataclass(frozen=True, eq=False)
class Outlier:
    line: Line
    page: int
    side: int
    # From that edge to its middle.
    distance: float


def depth(box: Box, layout: PageLayout, side: int) -> tuple[float, float]:
    """From an edge to the box's nearer and further side."""
    downwards = (box.y0, box.y1), (layout.height - box.y1, layout.height - box.y0)
    return (*downwards, (box.x0, box.x1), (layout.width - box.x1, layout.width - box.x0))[side]


def outliers_of(layout: PageLayout, body_size: float) -> Iterator[Outlier]:
    """From each edge, the first one or two thin strips that a wider gap than the usual parts from the rest."""
    items, vertical = list(layout.items), mostly_vertical(layout.items)
    spans = (line.span for line in layout.lines if line.vertical == vertical)
    leading = median([end - start for start, end in gaps(((span.y0, span.y1) for span in spans), 0.01)] or [0])
    # A tab may reach into the strips of head and foot, and so goes first. What else is at the sides goes last.
    for side, tabs_only in ((LEFT, True), (RIGHT, True), (TOP, False), (BOTTOM, False), (LEFT, False), (RIGHT, False)):
        along_the_lines = (side in (LEFT, RIGHT)) == vertical
        least = min(max(0.8 * body_size, 1.25 * leading), 2 * body_size) if along_the_lines else 0.6 * body_size
        for _ in range(2):
            strip = _first_strip(items, layout, side, least, body_size)
            if not strip or (tabs_only and not any(line.vertical and len(line.text) > _SHORT for line in strip)):
                break
            yield from (Outlier(line, layout.number, side, sum(depth(line.box, layout, side)) / 2) for line in strip)
            items = [item for item in items if item not in strip]


def zones_of(outliers: Sequence[Outlier], body_size: float) -> list[list[Outlier]]:
    """Those of all pages that are at one distance from one edge."""
    zones: list[list[Outlier]] = []
    for one in sorted(outliers, key=lambda one: (one.side, one.distance)):
        if not zones or one.side != zones[-1][0].side or one.distance - zones[-1][0].distance > _ZONE * body_size:
            zones.append([])
        zones[-1].append(one)
    return zones


def _first_strip(
    items: Sequence[Item], layout: PageLayout, side: int, least_gap: float, body_size: float
) -> list[Line]:
    """Empty unless it is thin, in the margin, and made of lines that run along that edge."""
    extent = layout.height if side in (TOP, BOTTOM) else layout.width
    depths = [depth(item.box, layout, side) for item in items]
    end = next((start for start, _ in gaps(depths, least_gap)), max((far for _, far in depths), default=extent))
    if end >= MARGIN * extent or end - min(depths)[0] > _THICKEST_STRIP * body_size:
        return []
    strip = [item for item, (_, far) in zip(items, depths, strict=True) if far <= end]
    lines = [item for item in strip if isinstance(item, Line)]
    run_along = side in (TOP, BOTTOM) or all(line.vertical or len(line.text) <= _SHORT for line in lines)
    return lines if run_along and len(lines) == len(strip) else []
