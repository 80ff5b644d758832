"""Running heads, feet, side tabs and page numbers.

As in the paper, a linear SVM on coordinates tells them from the text. It learns from the source's own labels, and from
what repeats from page to page at the very edge, which is all that a PDF offers.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import combinations
from statistics import median

import numpy as np

from jdococr.corpus.document import EXACT, GUESSED, ParsedDocument
from jdococr.corpus.rules import patterns
from jdococr.layout.edges import MARGIN, SIDES, Outlier, depth, outliers_of, zones_of
from jdococr.layout.page import PAGE_NUMBER, Line, PageLayout
from jdococr.pages.transcription import FOOTER, HEADER

_NAMES = (HEADER, FOOTER, "side tab", "side tab")
_LABELLED = (HEADER, FOOTER, PAGE_NUMBER)
# Of the pages that have something in a zone, so many must have what repeats.
_OFTEN = 0.4
# An SVM learns nothing more from further examples.
_MAX_EXAMPLES = 4000


def drop_furniture(document: ParsedDocument, body_size: float) -> None:
    outliers = [one for layout in document.layouts for one in outliers_of(layout, body_size)]
    sides = {one.line: one.side for one in _seeds(outliers, document, body_size)}
    for layout in document.layouts:
        for line in layout.lines:
            if line.role in _LABELLED:
                sides[line] = min(SIDES, key=lambda side: depth(line.box, layout, side)[1])
    if sides and document.geometry != GUESSED:
        sides |= _more_like(sides, {one.line for one in outliers}, document, body_size)
    for layout in document.layouts:
        document.remove(layout, {line: _name(line, sides[line]) for line in layout.lines if line in sides})


def _name(line: Line, side: int) -> str:
    if line.role in _LABELLED:
        return line.role
    return PAGE_NUMBER if _is_number(line) else _NAMES[side]


def _seeds(outliers: list[Outlier], document: ParsedDocument, body_size: float) -> Iterator[Outlier]:
    alike = Counter(key for key, _ in {(_key(one.line), one.page) for one in outliers})
    same = Counter(text for text, _ in {(one.line.text, one.page) for one in outliers})
    apart, count = {one.line for one in outliers}, len(document.layouts)

    def is_modest(line: Line) -> bool:
        """Larger type that only looks alike is headings, such as 問1 and 問2, each at the top of its page."""
        is_small = line.size < (1.08 + document.slack) * body_size
        return (is_small or same[line.text] >= max(3, _OFTEN * count)) and not _is_prose(line)

    for zone in zones_of(outliers, body_size):
        pages = len({one.page for one in zone})
        keys = {key for one in zone if alike[key := _key(one.line)] > 1}
        distance = median(one.distance for one in zone)
        # Where the text itself often reaches, a line that happens to stand apart is text too.
        reached = sum(_text_reaches(layout, zone[0].side, distance, apart, keys) for layout in document.layouts)
        if reached > max(1, pages / 2) or (pages == 1 and (reached or _has_neighbours(zone, body_size))):
            continue
        numbers = [one for one in zone if _is_number(one.line) and one.line.size < 2 * body_size]
        modest = [one for one in zone if is_modest(one.line)]
        repeated = [one for one in modest if alike[_key(one.line)] >= (2 if pages < 6 else 3)]
        if document.geometry == GUESSED:
            yield from (one for one in repeated if alike[_key(one.line)] >= max(3, 0.3 * count) or _is_number(one.line))
        elif len({one.page for one in (*numbers, *repeated)}) >= _OFTEN * pages:
            yield from (*numbers, *repeated)
        elif pages >= 3 and not reached and len(modest) == len(zone):  # heads that change with every page
            yield from (one for one in zone if one.line.size <= 1.02 * body_size)


def _text_reaches(layout: PageLayout, side: int, distance: float, apart: set[Line], keys: set[str]) -> bool:
    near = (item for item in layout.items if item not in apart and depth(item.box, layout, side)[0] < distance)
    return any(not isinstance(item, Line) or _key(item) not in keys for item in near)


def _has_neighbours(zone: list[Outlier], body_size: float) -> bool:
    """A number with words right beside it is a heading's."""
    shared = (one.line.box.common(other.line.box) for one, other in combinations(zone, 2))
    return any(max(both) > 0 and min(both) > -3 * body_size for both in shared)


def _more_like(seeds: dict[Line, int], apart: set[Line], document: ParsedDocument, body_size: float) -> dict[Line, int]:
    """A chapter of one page has a head that repeats nowhere, and an OCR engine misses some of what it labels."""
    placed = [(line, layout) for layout in document.layouts for line in layout.lines]
    lines = [line for line, _ in placed]
    sizes, labels = np.array([line.size for line in lines]), np.array([seeds.get(line, -1) for line in lines])
    found: dict[Line, int] = {}
    for side in set(seeds.values()):
        extents = np.array(
            [depth(line.box, layout, side)[0] + depth(line.box, layout, side ^ 1)[1] for line, layout in placed]
        )
        places = np.array([depth(line.box, layout, side) for line, layout in placed]) / extents[:, None]
        ours = labels == side
        reach, largest = np.quantile(places[ours, 1], 0.9), sizes[ours].max()
        keys, types = {_key(line) for line in seeds if seeds[line] == side}, set(sizes[ours]) - {body_size}
        # What is no further in than the known ones has no label yet. The SVM draws the line between them and the text.
        unknown = (labels < 0) & (places[:, 1] < reach + 0.5 * sizes / extents) & (sizes < 1.35 * largest)
        for index in np.flatnonzero(unknown):
            line = lines[index]
            is_like = line in apart or line.size in types or _key(line) in keys or document.geometry != EXACT
            is_text = _is_prose(line) or len(line.text) >= 80 or (line.size == body_size and "、" in line.text)
            unknown[index] = is_like and not is_text
        text = (labels < 0) & ~unknown
        if reach < MARGIN and unknown.any() and text.any():
            found |= {lines[index]: side for index in _classified(100 * places, ours, text, unknown)}
    return found


def _classified(features: np.ndarray, ours: np.ndarray, text: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """Those of the unknown that fall on our side."""
    from sklearn.svm import LinearSVC  # it takes longer to import than most documents take to convert

    examples = np.concatenate([np.flatnonzero(some)[:: 1 + some.sum() // _MAX_EXAMPLES] for some in (ours, text)])
    svm = LinearSVC(C=10, class_weight="balanced", dual=False).fit(features[examples], ours[examples])
    return np.flatnonzero(unknown)[svm.predict(features[unknown])]


def _key(line: Line) -> str:
    return re.sub(r"\s", "", patterns.NUMBERS.sub("0", line.text))


def _is_number(line: Line) -> bool:
    return bool(patterns.PAGE_NUMBER.fullmatch(line.text))


def _is_prose(line: Line) -> bool:
    is_note = line.text[0] in "※*＊†注" and patterns.NOTE_LABEL.match(line.text)
    return bool(is_note) or line.text.endswith(("。", "．", "」"))
