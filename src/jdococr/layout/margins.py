"""Lines that stand apart from the text at a page's edge, and so may be running heads, tabs or page numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from jdococr.layout.boxes import Box, find_gaps
from jdococr.layout.page import Item, Line, PageLayout, mostly_vertical

TOP, BOTTOM, LEFT, RIGHT = SIDES = range(4)
# Such lines lie within this share of the page from an edge.
MARGIN = 0.2
# These are in ems of the body text.
_MAX_STRIP_THICKNESS, _MAX_ZONE_THICKNESS = 3.5, 0.8
# A line of up to this many characters may have either direction.
_SHORT = 3


@dataclass(frozen=True, eq=False)
class MarginLine:
    line: Line
    page: int
    side: int
    # The distance runs from that side of the page to the middle of the line.
    distance: float


def distances(box: Box, layout: PageLayout, side: int) -> tuple[float, float]:
    """Return the distances from one side of the page to the box's near edge and to its far edge."""
    top_and_bottom = (box.y0, box.y1), (layout.height - box.y1, layout.height - box.y0)
    return (*top_and_bottom, (box.x0, box.x1), (layout.width - box.x1, layout.width - box.x0))[side]


def find_margin_lines(layout: PageLayout, body_size: float) -> Iterator[MarginLine]:
    """Yield the lines of up to two thin strips at each side, if an unusually wide gap separates them from the rest."""
    items, vertical = list(layout.items), mostly_vertical(layout.items)
    spans = (line.span for line in layout.lines if line.vertical == vertical)
    leading = median([end - start for start, end in find_gaps(((span.y0, span.y1) for span in spans), 0.01)] or [0])
    # A side tab may extend into the top or bottom strip, so tabs are taken first. Other lines at the sides come last.
    for side, tabs_only in ((LEFT, True), (RIGHT, True), (TOP, False), (BOTTOM, False), (LEFT, False), (RIGHT, False)):
        is_parallel = (side in (LEFT, RIGHT)) == vertical
        min_gap = min(max(0.8 * body_size, 1.25 * leading), 2 * body_size) if is_parallel else 0.6 * body_size
        for _ in range(2):
            strip = _outermost_strip(items, layout, side, min_gap, body_size)
            if not strip or (tabs_only and not any(line.vertical and len(line.text) > _SHORT for line in strip)):
                break
            for line in strip:
                yield MarginLine(line, layout.number, side, sum(distances(line.box, layout, side)) / 2)
                items.remove(line)


def group_zones(lines: Sequence[MarginLine], body_size: float) -> list[list[MarginLine]]:
    """Group lines of any pages into zones. The lines of a zone are about equally far from the same side."""
    zones: list[list[MarginLine]] = []
    thickness = _MAX_ZONE_THICKNESS * body_size
    for line in sorted(lines, key=lambda line: (line.side, line.distance)):
        if not zones or line.side != zones[-1][0].side or line.distance - zones[-1][0].distance > thickness:
            zones.append([])
        zones[-1].append(line)
    return zones


def _outermost_strip(items: Sequence[Item], layout: PageLayout, side: int, min_gap: float, size: float) -> list[Line]:
    """Return the lines before the first gap, if they form a thin strip in the margin and run along that side."""
    extent = layout.height if side in (TOP, BOTTOM) else layout.width
    depths = [distances(item.box, layout, side) for item in items]
    end = next((start for start, _ in find_gaps(depths, min_gap)), max((far for _, far in depths), default=extent))
    if end >= MARGIN * extent or end - min(depths)[0] > _MAX_STRIP_THICKNESS * size:
        return []
    strip = [item for item, (_, far) in zip(items, depths, strict=True) if far <= end]
    lines = [item for item in strip if isinstance(item, Line)]
    run_along = side in (TOP, BOTTOM) or all(line.vertical or len(line.text) <= _SHORT for line in lines)
    return lines if run_along and len(lines) == len(strip) else []
