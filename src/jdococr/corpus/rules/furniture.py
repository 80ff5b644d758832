"""Running heads, feet, side tabs and page numbers.

As in the paper, a linear SVM on coordinates gives every line its role. It learns from the source's own labels, and from
what repeats from page to page at the very edge, which is all that a PDF offers.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, pairwise
from statistics import median

import numpy as np

from jdococr.corpus.document import EXACT, GUESSED, Document
from jdococr.corpus.rules import patterns
from jdococr.pages.layout.sheet import FOOTER, HEADER, PAGE_NUMBER, Box, Item, Line, Sheet, gaps, mostly_vertical

TOP, BOTTOM, LEFT, RIGHT = range(4)
_NAMES = (HEADER, FOOTER, "side tab", "side tab")
_LABELLED = (HEADER, FOOTER, PAGE_NUMBER)
# Of the page, the part at each edge where furniture can be.
_MARGIN = 0.2
# An SVM learns nothing more from further examples.
_MAX_EXAMPLES = 4000


@dataclass(frozen=True)
class _Outlier:
    """A line that stands apart at one edge, and from where to where it is from that edge."""

    line: Line
    page: int
    side: int
    near: float
    far: float


def drop_furniture(document: Document, body_size: float) -> None:
    sheets = document.sheets
    outliers = [one for sheet in sheets for one in _outliers(sheet, body_size)]
    seeds = {one.line: one.side for one in _seeds(outliers, document, body_size)}
    for sheet in sheets:
        for line in sheet.lines:
            if line.role in _LABELLED:
                seeds[line] = min(range(4), key=lambda side: _depth(line.box, sheet, side)[1])
    sides = (
        seeds
        if document.geometry == GUESSED
        else _generalised(seeds, {one.line for one in outliers}, document, body_size)
    )
    for sheet in sheets:
        document.remove(sheet, {line: _name(line, sides[line]) for line in sheet.lines if line in sides})


def _name(line: Line, side: int) -> str:
    return (
        line.role
        if line.role in _LABELLED
        else PAGE_NUMBER
        if patterns.PAGE_NUMBER.fullmatch(line.text)
        else _NAMES[side]
    )


def _depth(box: Box, sheet: Sheet, side: int) -> tuple[float, float]:
    spans = (box.y0, box.y1), (sheet.height - box.y1, sheet.height - box.y0), (box.x0, box.x1)
    return (*spans, (sheet.width - box.x1, sheet.width - box.x0))[side]


def _outliers(sheet: Sheet, body_size: float) -> Iterator[_Outlier]:
    """From each edge, the first one or two thin strips that a wider gap than the usual parts from the rest."""
    items: list[Item] = list(sheet.items)
    vertical = mostly_vertical(items)
    spans = [line.span for line in sheet.lines if line.vertical == vertical]
    leading = median([b - a for a, b in gaps(((span.y0, span.y1) for span in spans), 0.01)] or [0])
    for turn, side in enumerate((LEFT, RIGHT, TOP, BOTTOM, LEFT, RIGHT)):
        extent = sheet.height if side in (TOP, BOTTOM) else sheet.width
        is_a_line = (side in (LEFT, RIGHT)) == vertical
        least = min(max(0.8 * body_size, 1.25 * leading), 2 * body_size) if is_a_line else 0.6 * body_size
        for _ in range(2):
            depths = {item: _depth(item.box, sheet, side) for item in items}
            edge = next((start for start, _ in gaps(depths.values(), least)), extent)
            strip = [item for item in items if depths[item][1] <= edge]
            # Across the lines' direction, a strip is a line only if it runs along the edge itself.
            fits = all(
                isinstance(item, Line)
                and (side in (TOP, BOTTOM) or item.vertical or len(item.text) <= 3)
                and depths[item][1] < _MARGIN * extent
                for item in strip
            )
            # A tab reaches into the strips of head and foot, and so goes first. A short head in a corner is no tab.
            fits = fits and (
                turn > 1 or any(isinstance(item, Line) and item.vertical and len(item.text) > 3 for item in strip)
            )
            if (
                not strip
                or not fits
                or max(depths[i][1] for i in strip) - min(depths[i][0] for i in strip) > 3.5 * body_size
            ):
                break
            yield from (_Outlier(item, sheet.number, side, *depths[item]) for item in strip if isinstance(item, Line))
            items = [item for item in items if item not in strip]


def _seeds(outliers: list[_Outlier], document: Document, body_size: float) -> Iterator[_Outlier]:
    pages_with = Counter(key for key, _ in {(_key(one.line), one.page) for one in outliers})
    apart = {one.line for one in outliers}
    for zone in _zones(outliers, body_size):
        side, pages = zone[0].side, {one.page for one in zone}
        middle = median((one.near + one.far) / 2 for one in zone)
        # Where the text itself often stands, a line that happens to stand apart is text too.
        keys = {_key(one.line) for one in zone if pages_with[_key(one.line)] > 1}
        shared = sum(
            any(
                item not in apart
                and _depth(item.box, sheet, side)[0] < middle
                and not (isinstance(item, Line) and _key(item) in keys)
                for item in sheet.items
            )
            for sheet in document.sheets
        )
        if shared > max(1, 0.5 * len(pages)) or (shared and len(pages) == 1):
            continue
        numbers = [
            one for one in zone if patterns.PAGE_NUMBER.fullmatch(one.line.text) and one.line.size < 2 * body_size
        ]
        # By itself, a number with words right beside it is a heading's.
        if len(pages) == 1 and any(
            max(a.line.box.common(b.line.box)) > 0 and min(a.line.box.common(b.line.box)) > -3 * body_size
            for a, b in combinations(zone, 2)
        ):
            continue
        everywhere = [one for one in zone if pages_with[_key(one.line)] >= max(4, 0.4 * len(document.sheets))]
        modest = [
            one for one in zone if (one.line.size < 1.3 * body_size or one in everywhere) and not _is_prose(one.line)
        ]
        repeated = [one for one in modest if pages_with[_key(one.line)] >= (2 if len(pages) < 6 else 3)]
        if document.geometry == GUESSED:
            often = max(3, 0.3 * len(document.sheets))
            yield from (one for one in repeated if pages_with[_key(one.line)] >= often or one in numbers)
        elif len({one.page for one in (*numbers, *repeated)}) >= 0.4 * len(pages):
            yield from (*numbers, *repeated)
        elif len(pages) >= 3 and not shared and len(modest) == len(zone):
            yield from (one for one in zone if one.line.size <= 1.02 * body_size)


def _zones(outliers: list[_Outlier], body_size: float) -> Iterator[list[_Outlier]]:
    """Those at one distance from one edge."""
    zones = defaultdict(list)
    ordered = sorted(outliers, key=lambda one: (one.side, one.near + one.far))
    start = 0
    for index, (last, one) in enumerate(pairwise([*ordered[:1], *ordered])):
        if one.side != last.side or one.near + one.far - ordered[start].near - ordered[start].far > 1.6 * body_size:
            start = index
        zones[start].append(one)
    yield from zones.values()


def _key(line: Line) -> str:
    return re.sub(r"\s", "", patterns.NUMBERS.sub("0", line.text))


def _is_prose(line: Line) -> bool:
    return line.text.endswith(("。", "．", "」")) or bool(
        line.text[0] in "※*＊†注" and patterns.NOTE_LABEL.match(line.text)
    )


def _generalised(seeds: dict[Line, int], apart: set[Line], document: Document, body_size: float) -> dict[Line, int]:
    """A chapter of one page has a head that repeats nowhere, and an OCR engine misses some of what it labels."""
    lines = [(line, sheet) for sheet in document.sheets for line in sheet.lines]
    if not seeds:
        return seeds
    depths = np.array([[_depth(line.box, sheet, side) for side in range(4)] for line, sheet in lines])
    extents = np.array([[sheet.height] * 2 + [sheet.width] * 2 for _, sheet in lines])[:, :, None]
    places, sizes = depths / extents, np.array([line.size for line, _ in lines])
    labels = np.array([seeds.get(line, -1) for line, _ in lines])
    could_be = np.array([line in apart or (document.geometry != EXACT and len(line.text) < 60) for line, _ in lines])
    found = dict(seeds)
    for side in set(seeds.values()):
        ours = labels == side
        # What is no further in than the known ones has no label yet. The SVM draws the line between them and the text.
        reach = np.quantile(places[ours, side, 1], 0.9)
        within = places[:, side, 1] < reach + 0.5 * sizes / extents[:, side, 0]
        is_their_type = np.isin(sizes, sizes[ours]) & (sizes != body_size)
        known = {_key(line) for line, own in seeds.items() if own == side}
        repeats = np.array([inside and _key(line) in known for (line, _), inside in zip(lines, within, strict=True)])
        unknown = (labels < 0) & within & (could_be | is_their_type | repeats) & (sizes < 1.35 * sizes[ours].max())
        text = (labels < 0) & ~unknown
        if reach < _MARGIN and unknown.any() and text.any():
            from sklearn.svm import LinearSVC  # it takes longer to import than most documents take to convert

            features = 100 * places[:, side]
            examples = np.concatenate(
                [np.flatnonzero(some)[:: 1 + some.sum() // _MAX_EXAMPLES] for some in (ours, text)]
            )
            svm = LinearSVC(C=10, class_weight="balanced", dual=False).fit(features[examples], ours[examples])
            for index in np.flatnonzero(unknown)[svm.predict(features[unknown])]:
                line = lines[index][0]
                if not _is_prose(line) and not (line.size == body_size and "、" in line.text):
                    found[line] = side
    return found
