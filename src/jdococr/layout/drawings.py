"""What a page shows besides text: rules, pictures and shapes, and the figures that they form."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from jdococr.layout.boxes import Box, cluster
from jdococr.layout.page import Item, Line, Table

# These lengths are in points.
_MAX_GAP_IN_FIGURE, _MIN_FIGURE_SIDE = 8, 40
_MAX_PARTS = 5000
# Anything that covers more of the page is a background, as a scan is.
_MAX_FIGURE_SHARE = 0.7
# Each part of a cluster is this much evidence that the cluster is a figure.
_PICTURE, _SHAPE, _BAR, _RULE = 3.0, 1.0, 0.5, 0.1
_Part = tuple[Box, float]


@dataclass
class Drawings:
    rules: list[Box] = field(default_factory=list)
    # A filled rectangle may be a chart's bar or only shading.
    rectangles: list[Box] = field(default_factory=list)
    # A shape is a path with curves or diagonal lines.
    shapes: list[Box] = field(default_factory=list)
    pictures: list[Box] = field(default_factory=list)
    # These filled paths have enough segments to be letters that were converted to outlines.
    outlines: list[Box] = field(default_factory=list)

    def figures(self, page_box: Box, items: Sequence[Item]) -> list[Box]:
        """Return a box for each picture and each cluster of shapes. A panel that holds prose is not a figure."""
        if not (self.pictures or self.shapes or self.rectangles):
            return []
        max_area = _MAX_FIGURE_SHARE * page_box.area
        # A chart's bars differ in size. A table's shaded rows or cells do not, and score only as much as rules.
        sizes = Counter((round(box.width), round(box.height)) for box in self.rectangles)
        tables = [item.box for item in items if isinstance(item, Table) and len(item.rows) > 2]
        bars = [box for box in self.rectangles if sizes[round(box.width), round(box.height)] == 1]
        bars = [box for box in bars if not any(box.share_in(table) > 0.9 for table in tables)]
        kinds = (self.pictures, _PICTURE), (self.shapes, _SHAPE), (bars, _BAR), ([*self.rectangles, *self.rules], _RULE)
        parts = [(box, score) for boxes, score in kinds for box in boxes if box.area < max_area]
        parts = parts[:: 1 + len(parts) // _MAX_PARTS]  # A sample of a scatter plot's points covers the same area.
        lines, figures = [item for item in items if isinstance(item, Line)], []
        for box, members in _figure_clusters(parts):
            if _holds_prose(box, lines):  # The panel may still have a figure in it.
                inner = [part for part in members if part[1] > _RULE and not _holds_prose(part[0], lines)]
                figures += [box for box, _ in _figure_clusters(inner) if not _holds_prose(box, lines)]
            else:
                figures.append(box)
        return [box for box in figures if box.area < max_area]


def _figure_clusters(parts: Sequence[_Part]) -> Iterator[tuple[Box, list[_Part]]]:
    """Yield each cluster that looks like a figure, with its parts. A frame around a cluster adds no score to it."""
    for indices in cluster([box for box, _ in parts], _MAX_GAP_IN_FIGURE):
        members = [parts[index] for index in indices]
        box = Box.around(part for part, _ in members)
        scores = [score for part, score in members if score == _PICTURE or box.share_in(part) < 0.85]
        total = sum(s for s in scores if s > _RULE) + min(1, sum(s for s in scores if s <= _RULE))
        if total >= 2 and min(box.width, box.height) >= _MIN_FIGURE_SIDE:
            yield box, members


def _holds_prose(box: Box, lines: Sequence[Line]) -> bool:
    """Return whether long lines of sentences cover a good part of the box."""
    if min(box.width, box.height) < _MIN_FIGURE_SIDE:
        return False
    long = [line for line in lines if line.span.width > 12 * line.size and line.box.share_in(box) > 0.7]
    has_sentences = sum("。" in line.text or "、" in line.text or ", " in line.text for line in long) >= 2
    return has_sentences and sum(line.box.area for line in long) > 0.12 * box.area
