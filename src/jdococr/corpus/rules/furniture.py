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
from jdococr.layout.page import ARTIFACT, PAGE_NUMBER, Line, PageLayout
from jdococr.pages.transcription import FOOTER, HEADER

_SIDE_REASONS = (HEADER, FOOTER, "side tab", "side tab")
_LABELLED = (HEADER, FOOTER, PAGE_NUMBER)
# Of the pages that have a line in a zone, this share must have one that repeats.
_MIN_PAGE_SHARE = 0.4
# A word processor sets its header within this share of the page's long side from the top, and the text below that.
_HEAD_MARGIN = 0.075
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
    """Yield the lines for which there is evidence. A line that only stands apart may be a title or a date."""
    by_key = Counter(key for key, _ in {(_key(m.line), m.page) for m in margin_lines})
    by_text = Counter(text for text, _ in {(m.line.text, m.page) for m in margin_lines})
    in_margin, count = {m.line for m in margin_lines}, len(document.layouts)
    layouts = {layout.number: layout for layout in document.layouts}
    quoted = {_key(line) for layout in document.layouts for line in layout.lines if line.size > 1.05 * body_size}

    def is_eligible(m: MarginLine) -> bool:
        """Exclude prose, and large lines that are only similar. Those are headings, such as 問1 and 問2."""
        is_small = m.line.size < (1.08 + document.tolerance) * body_size
        return (is_small or by_text[m.line.text] >= max(3, _MIN_PAGE_SHARE * count)) and not _is_prose(m.line)

    def is_outside_text(m: MarginLine) -> bool:
        """A paper's number and a slide's title also repeat, but in the text's own type and within its area."""
        if document.geometry != EXACT or m.side != TOP or m.line.size < 0.96 * body_size:
            return True
        layout = layouts[m.page]
        if m.line.size > 1.12 * body_size and layout.width > layout.height:
            return False
        is_on_most_pages = by_text[m.line.text] >= max(3, 0.6 * count)
        return is_on_most_pages or m.distance < _HEAD_MARGIN * max(layout.height, layout.width)

    for zone in group_zones(margin_lines, body_size):
        yield from (m for m in zone if m.line.tag and m.line.tag.role == ARTIFACT and _is_number(m.line))
        pages = len({m.page for m in zone})
        keys = {key for m in zone if by_key[key := _key(m.line)] > 1}
        distance = median(m.distance for m in zone)
        # If the body text often reaches this zone, a line that happens to stand apart there is body text too.
        reached = sum(_text_reaches(layout, zone[0].side, distance, in_margin, keys) for layout in document.layouts)
        numbers = [m for m in zone if _is_number(m.line) and m.line.size < 2 * body_size]
        if reached > max(1, pages / 2) or (pages == 1 and (reached or _has_neighbours(zone, body_size))):
            yield from _counting_pages(numbers)
            continue
        eligible = [m for m in zone if is_eligible(m)]
        repeated = [m for m in eligible if by_key[_key(m.line)] >= (2 if pages < 6 else 3)]
        if document.geometry == GUESSED:
            yield from (m for m in repeated if by_key[_key(m.line)] >= max(3, 0.3 * count) or _is_number(m.line))
            continue
        numbered = {m.page for m in numbers} if pages > 1 else set()
        repeated = [m for m in repeated if m.page in numbered or is_outside_text(m)]
        if len({m.page for m in (*numbers, *repeated)}) >= _MIN_PAGE_SHARE * pages:
            yield from (*numbers, *repeated)
        if pages >= 3 and not reached:
            # A head that changes on every page shares its row with a page number or another head, or quotes a heading.
            headed = {m.page for m in (*_counting_pages(numbers), *repeated)}
            headed = headed if len(headed) >= 0.6 * pages else set()
            small = [m for m in eligible if m.line.size <= 1.02 * body_size and is_outside_text(m)]
            yield from (m for m in small if m.page in headed or _key(m.line) in quoted)
            # A dictionary's heads do neither, but nearly every page has one, in small type.
            if len(small) == len(zone) and pages >= max(6, 0.8 * count):
                yield from (m for m in small if m.line.size < (0.96 if document.geometry == EXACT else 1) * body_size)


def _counting_pages(numbers: list[MarginLine]) -> list[MarginLine]:
    """Return the numbers that rise with the pages, in step with at least two others."""
    offsets = {m: int(digits[0]) - m.page for m in numbers if (digits := re.search(r"\d+", m.line.text))}
    counts = Counter(offset for offset, _ in {(offset, m.page) for m, offset in offsets.items()})
    return [m for m, offset in offsets.items() if counts[offset] >= 3]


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
        keys, seed_sizes = (
            {_key(line) for line in seeds if seeds[line] == side},
            {s for s in sizes[positive] if abs(s / body_size - 1) > 0.02},
        )
        # Lines that are no further from the edge than the seeds are unlabelled. The SVM decides about them.
        unknown = (labels < 0) & (depths[:, 1] < max_depth + 0.5 * sizes / extents) & (sizes < 1.35 * max_size)
        for index in np.flatnonzero(unknown):
            line = lines[index]
            is_tagged = line.tag is not None and line.tag.role == ARTIFACT
            is_small = line in in_margin and line.size < 0.96 * body_size
            matches = (
                is_tagged or is_small or line.size in seed_sizes or _key(line) in keys or document.geometry != EXACT
            )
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
    return re.sub(r"\s", "", patterns.NUMBERS.sub("0", line.text)).casefold()


def _is_number(line: Line) -> bool:
    return bool(patterns.PAGE_NUMBER.fullmatch(line.text))


def _is_prose(line: Line) -> bool:
    is_note = line.text[0] in "※*＊†注" and patterns.NOTE_LABEL.match(line.text)
    return bool(is_note) or line.text.endswith(("．", "」")) or "。" in line.text
