"""Removing page furniture: running heads, footers, side tabs and page numbers.

As in the paper, a linear SVM on coordinates separates them from the text. Its positive examples, the seeds, are lines
that the source has labelled, and lines that repeat at the edge of several pages. A PDF has only the second kind.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import combinations
from statistics import median

import numpy as np

from jdococr.corpus.document import EXACT, GUESSED, ParsedDocument
from jdococr.corpus.rules import patterns
from jdococr.layout.margins import BOTTOM, MARGIN, SIDES, TOP, MarginLine, distances, find_margin_lines, group_zones
from jdococr.layout.page import PAGE_NUMBER, Line, PageLayout
from jdococr.pages.transcription import FOOTER, HEADER

_SIDE_REASONS = (HEADER, FOOTER, "side tab", "side tab")
_LABELLED = (HEADER, FOOTER, PAGE_NUMBER)
# Of the pages that have a line in a zone, this share must have one that repeats.
_MIN_PAGE_SHARE = 0.4
# An SVM learns nothing more from further examples.
_MAX_EXAMPLES = 4000
_Sides = dict[Line, int]


def drop_furniture(document: ParsedDocument, body_size: float) -> None:
    margin_lines = [entry for layout in document.layouts for entry in find_margin_lines(layout, body_size)]
    sides = {entry.line: entry.side for entry in _find_seeds(margin_lines, document, body_size)}
    for layout in document.layouts:
        for line in layout.lines:
            if line.role in _LABELLED:
                sides[line] = min(SIDES, key=lambda side: distances(line.box, layout, side)[1])
    if sides and document.geometry != GUESSED:
        sides |= _find_similar(sides, {entry.line for entry in margin_lines}, document, body_size)
    for layout in document.layouts:
        document.remove(layout, {line: _reason(line, sides[line]) for line in layout.lines if line in sides})


def _reason(line: Line, side: int) -> str:
    if line.role in _LABELLED:
        return line.role
    return PAGE_NUMBER if _is_number(line) else _SIDE_REASONS[side]


def _find_seeds(margin_lines: list[MarginLine], document: ParsedDocument, body_size: float) -> Iterator[MarginLine]:
    by_key = Counter(key for key, _ in {(_key(m.line), m.page) for m in margin_lines})
    by_text = Counter(text for text, _ in {(m.line.text, m.page) for m in margin_lines})
    in_margin, count = {m.line for m in margin_lines}, len(document.layouts)

    def is_eligible(line: Line) -> bool:
        """Exclude prose, and large lines that are only similar. Those are headings, such as 問1 and 問2."""
        is_small = line.size < (1.08 + document.tolerance) * body_size
        return (is_small or by_text[line.text] >= max(3, _MIN_PAGE_SHARE * count)) and not _is_prose(line)

    for zone in group_zones(margin_lines, body_size):
        pages = len({m.page for m in zone})
        keys = {key for m in zone if by_key[key := _key(m.line)] > 1}
        distance = median(m.distance for m in zone)
        # If the body text often reaches this zone, a line that happens to stand apart there is body text too.
        reached = sum(_text_reaches(layout, zone[0].side, distance, in_margin, keys) for layout in document.layouts)
        if reached > max(1, pages / 2) or (pages == 1 and (reached or _has_neighbours(zone, body_size))):
            continue
        numbers = [m for m in zone if _is_number(m.line) and m.line.size < 2 * body_size]
        eligible = [m for m in zone if is_eligible(m.line)]
        repeated = [m for m in eligible if by_key[_key(m.line)] >= (2 if pages < 6 else 3)]
        if document.geometry == GUESSED:
            yield from (m for m in repeated if by_key[_key(m.line)] >= max(3, 0.3 * count) or _is_number(m.line))
        elif len({m.page for m in (*numbers, *repeated)}) >= _MIN_PAGE_SHARE * pages:
            yield from (*numbers, *repeated)
        elif pages >= 3 and not reached and len(eligible) == len(zone):  # These heads change on every page.
            yield from (m for m in zone if m.line.size <= 1.02 * body_size)


def _text_reaches(layout: PageLayout, side: int, distance: float, in_margin: set[Line], keys: set[str]) -> bool:
    near = (item for item in layout.items if item not in in_margin and distances(item.box, layout, side)[0] < distance)
    return any(not isinstance(item, Line) or _key(item) not in keys for item in near)


def _has_neighbours(zone: list[MarginLine], body_size: float) -> bool:
    """Return whether two lines of the zone are close together, as a heading's number and its words are."""
    shared = (m.line.box.overlap(other.line.box) for m, other in combinations(zone, 2))
    return any(max(both) > 0 and min(both) > -3 * body_size for both in shared)


def _find_similar(seeds: _Sides, in_margin: set[Line], document: ParsedDocument, body_size: float) -> _Sides:
    """Find what the seeds miss: the head of a one-page chapter repeats nowhere, and OCR engines skip some labels."""
    pairs = [(line, layout) for layout in document.layouts for line in layout.lines]
    lines = [line for line, _ in pairs]
    sizes, labels = np.array([line.size for line in lines]), np.array([seeds.get(line, -1) for line in lines])
    found: _Sides = {}
    for side in set(seeds.values()):
        extents = np.array([layout.height if side in (TOP, BOTTOM) else layout.width for _, layout in pairs])
        depths = np.array([distances(line.box, layout, side) for line, layout in pairs]) / extents[:, None]
        positive = labels == side
        max_depth, max_size = np.quantile(depths[positive, 1], 0.9), sizes[positive].max()
        keys, seed_sizes = {_key(line) for line in seeds if seeds[line] == side}, set(sizes[positive]) - {body_size}
        # Lines that are no further from the edge than the seeds are unlabelled. The SVM decides about them.
        unknown = (labels < 0) & (depths[:, 1] < max_depth + 0.5 * sizes / extents) & (sizes < 1.35 * max_size)
        for index in np.flatnonzero(unknown):
            line = lines[index]
            matches = line in in_margin or line.size in seed_sizes or _key(line) in keys or document.geometry != EXACT
            is_text = _is_prose(line) or len(line.text) >= 80 or (line.size == body_size and "、" in line.text)
            unknown[index] = matches and not is_text
        text = (labels < 0) & ~unknown
        if max_depth < MARGIN and unknown.any() and text.any():
            found |= {lines[index]: side for index in _classify(100 * depths, positive, text, unknown)}
    return found


def _classify(features: np.ndarray, positive: np.ndarray, text: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """Return the indices of the unknown lines that the SVM classifies as furniture."""
    from sklearn.svm import LinearSVC  # The import takes longer than converting most documents.

    examples = np.concatenate([np.flatnonzero(mask)[:: 1 + mask.sum() // _MAX_EXAMPLES] for mask in (positive, text)])
    svm = LinearSVC(C=10, class_weight="balanced", dual=False).fit(features[examples], positive[examples])
    return np.flatnonzero(unknown)[svm.predict(features[unknown])]


def _key(line: Line) -> str:
    return re.sub(r"\s", "", patterns.NUMBERS.sub("0", line.text))


def _is_number(line: Line) -> bool:
    return bool(patterns.PAGE_NUMBER.fullmatch(line.text))


def _is_prose(line: Line) -> bool:
    is_note = line.text[0] in "※*＊†注" and patterns.NOTE_LABEL.match(line.text)
    return bool(is_note) or line.text.endswith(("。", "．", "」"))
