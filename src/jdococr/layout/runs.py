"""Glyphs become runs, and each run gets its direction.

The evidence is the font's writing mode, the spacing along and across, and the order in which the glyphs come.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise, zip_longest
from statistics import median

import numpy as np

from jdococr.layout.boxes import Box, box_array, centres_of
from jdococr.layout.glyphs import SIDEWAYS, UPRIGHT, UPWARDS, Glyph
from jdococr.layout.page import CJK, HANGING

# These gaps are in ems. Glyphs of a run are closer than two lines are, and a gutter is wider than any gap in a line.
_MAX_GAP_IN_RUN, MAX_GAP_IN_LINE = 0.35, 0.7
# Spaced type has up to this many ems between its characters, and at least this many characters.
_MAX_LETTER_SPACING, _MIN_SPACED = 1.3, 4
# Tate-chu-yoko is a few digits set side by side in a vertical line. It is at most this many ems wide.
_TATE_CHU_YOKO, _TATE_CHU_YOKO_IN_BRACKETS = 1.8, 3.2
# A group is some consecutive glyphs with their direction: True is vertical, False is horizontal, and None is unknown.
_Group = tuple[list[Glyph], bool | None]
# A sequence of spaced type has the indices of its glyphs, whether it is vertical, and its usual gap.
_Sequence = tuple[list[int], bool, float]


@dataclass(slots=True, eq=False)
class GlyphRun:
    """Glyphs of one size that touch each other and follow one direction."""

    glyphs: list[Glyph]
    box: Box
    vertical: bool

    @classmethod
    def of(cls, glyphs: list[Glyph], vertical: bool) -> "GlyphRun":
        return cls(glyphs, Box.around(glyph.box for glyph in glyphs) if len(glyphs) > 1 else glyphs[0].box, vertical)

    @property
    def size(self) -> float:
        return self.glyphs[0].size

    @property
    def span(self) -> Box:
        return self.box.turned(self.vertical)


def build_runs(glyphs: Sequence[Glyph]) -> list[GlyphRun]:
    """Group consecutive glyphs into runs, and decide whether each run is vertical."""
    groups = _group(glyphs)
    if closed := _close_letter_spacing(groups):
        groups = _group(glyphs := closed)
    page_is_vertical, runs, unsure = _is_page_vertical(groups, glyphs), [], []
    for group, vertical in groups:
        # A list's labels may be drawn one under the other, separately from their lines. They are not a vertical run.
        is_unusual = vertical and not page_is_vertical
        if is_unusual and not any(glyph.rotation or glyph.vertical_font or _is_japanese(glyph) for glyph in group):
            runs += [GlyphRun([glyph], glyph.box, False) for glyph in group]
            continue
        run = GlyphRun.of(group, bool(vertical))
        if vertical is None or (not vertical and _may_be_tate_chu_yoko(run)):
            run.vertical = page_is_vertical
            unsure.append(len(runs))
        runs.append(run)
    _follow_blocks(runs, unsure, page_is_vertical)
    # A neighbour overrides the page's direction, as for a single digit in a vertical tab on a horizontal page.
    for index in (*unsure, *reversed(unsure)):
        run, neighbours = runs[index], runs[max(0, index - 1) : index] + runs[index + 1 : index + 2]
        sure = (other for other in neighbours if len(other.glyphs) > 1 or other.vertical != page_is_vertical)
        run.vertical = next((other for other in sure if _continues(other, run)), run).vertical
    return runs


def _may_be_tate_chu_yoko(run: GlyphRun) -> bool:
    first, last = run.glyphs[0].text, run.glyphs[-1].text
    if first + last in ("()", "（）"):
        is_label = first == "(" or run.glyphs[1].text.isnumeric()
        return run.box.width <= _TATE_CHU_YOKO_IN_BRACKETS * run.size and is_label
    return run.box.width <= _TATE_CHU_YOKO * run.size and not CJK.match(last)


def _follow_blocks(runs: list[GlyphRun], unsure: list[int], page_is_vertical: bool) -> None:
    """Turn the unsure runs that stand in a block of the other direction, and far from the page's main text."""
    others = [run for run in runs if run.vertical != page_is_vertical and len(run.glyphs) > 2]
    if not (others and unsure):
        return
    main = [run for run in runs if run.vertical == page_is_vertical and len(run.glyphs) > 2]
    other_boxes, main_boxes = (box_array(run.box for run in some) for some in (others, main))

    def distance(box: Box, boxes: np.ndarray) -> float:
        return float(np.maximum(boxes[:, :2] - box[2:], box[:2] - boxes[:, 2:]).max(axis=1).min(initial=np.inf))

    for run in (runs[index] for index in unsure):
        if distance(run.box, other_boxes) < 2.5 * run.size < distance(run.box, main_boxes):
            run.vertical = not page_is_vertical


def _is_japanese(glyph: Glyph) -> bool:
    return glyph.text.isalpha() and bool(CJK.match(glyph.text))


def _group(glyphs: Sequence[Glyph]) -> list[_Group]:
    groups: list[list[Glyph]] = []
    directions: list[bool | None] = []
    links = [None, *(_direction(last, glyph, _MAX_GAP_IN_RUN) for last, glyph in pairwise(glyphs)), None]
    for glyph, vertical, following in zip(glyphs, links, links[1:], strict=False):
        # A horizontal line of one character has the next line's first character right under it.
        if vertical and following is False and directions[-1] is None:
            vertical = None
        if vertical is not None and directions[-1] in (None, vertical):
            groups[-1].append(glyph)
            directions[-1] = vertical
        else:
            groups.append([glyph])
            directions.append(True if glyph.vertical_font or glyph.rotation % 2 else None)
    return list(zip(groups, directions, strict=True))


def _direction(last: Glyph, glyph: Glyph, max_gap_em: float) -> bool | None:
    """Return True if the glyph continues the last one vertically, False if horizontally, and None if it does not."""
    a, b, size, rotations = last.box, glyph.box, glyph.size, (last.rotation, glyph.rotation)
    if abs(last.size - size) > 0.03 * size or (last.rotation != glyph.rotation and max(rotations) > SIDEWAYS):
        return None
    if glyph.rotation > SIDEWAYS:  # Other rotations are rare, so such glyphs simply keep the source's order.
        along, across = a.turned(glyph.rotation == UPWARDS).overlap(b.turned(glyph.rotation == UPWARDS))
        return glyph.rotation == UPWARDS if along > -size and across > 0 else None
    max_gap = max_gap_em * size
    same_baseline = abs(a.y0 - b.y0) < 0.2 * size and rotations == (UPRIGHT, UPRIGHT) and not glyph.vertical_font
    if same_baseline and b.x0 >= a.x0 and b.x0 - a.x1 < max_gap:
        return False
    # An upright digit may have a second one beside it, which the source may list anywhere.
    if _is_upright_latin(last) or _is_upright_latin(glyph):
        return None
    return True if abs(a.x0 + a.x1 - b.x0 - b.x1) < 0.4 * size and b.y0 >= a.y0 and b.y0 - a.y1 < max_gap else None


def _is_upright_latin(glyph: Glyph) -> bool:
    return not (glyph.vertical_font or glyph.rotation) and glyph.text.isascii()


def _close_letter_spacing(groups: list[_Group]) -> list[Glyph] | None:
    """Lengthen the boxes of spaced type until they touch, or return None if the page has no such type."""
    glyphs, lengths = [glyph for group, _ in groups for glyph in group], np.array([len(g) for g, _ in groups], int)
    # Within spaced type, only a number or a narrow sign touches its neighbour.
    if not (sequences := list(_spaced_sequences(glyphs, np.flatnonzero(np.repeat(lengths <= 4, lengths)).tolist()))):
        return None
    # These are 1 for a vertical glyph, -1 for a horizontal one, and 0 while that is unknown.
    directions = np.repeat([0 if vertical is None else 1 if vertical else -1 for _, vertical in groups], lengths)
    for indices, vertical, _ in sequences:
        directions[indices] = 1 if vertical else -1
    centres, sizes = centres_of(box_array(g.box for g in glyphs)), np.array([glyph.size for glyph in glyphs])

    def starts_a_line_across(index: int, vertical: bool) -> bool:
        across, along = ((centres - centres[index]) / sizes[index]).T[:: 1 if vertical else -1]
        is_other = (directions == (-1 if vertical else 1)) & (abs(sizes / sizes[index] - 1) < 0.2)
        return bool((is_other & (abs(along) < 0.3) & (across > 0.5) & (across < 3)).any())

    # A list's labels also stand at even steps, but each has a line of the other direction after it.
    def is_labels(indices: list[int], vertical: bool) -> bool:
        sample = indices[0], indices[len(indices) // 2], indices[-1]
        return not glyphs[indices[0]].vertical_font and all(starts_a_line_across(n, vertical) for n in sample)

    sequences = [sequence for sequence in sequences if not is_labels(*sequence[:2])]
    for indices, vertical, spacing in _with_short_lines(sequences, glyphs):
        for index, following in zip_longest(indices, indices[1:]):
            glyph, gap = glyphs[index], 0.0
            if following is not None and _direction(glyph, after := glyphs[following], _MAX_LETTER_SPACING) == vertical:
                # A space that the source has must stay a gap.
                gap = after.box.turned(vertical).x0 - glyph.box.turned(vertical).x1
                gap -= 0.1 * after.size * bool(after.space_before)
            elif following is not None and glyph.text not in HANGING:
                gap = spacing
            (x0, y0, x1, y1), growth = glyph.box, max(0, min(spacing, gap))
            glyphs[index] = glyph._replace(
                box=Box(x0, y0, x1, y1 + growth) if vertical else Box(x0, y0, x1 + growth, y1)
            )
    return glyphs


def _with_short_lines(sequences: list[_Sequence], glyphs: Sequence[Glyph]) -> Iterator[_Sequence]:
    """If most type of one size is spaced, yield all of it as one sequence. Short lines cannot show their spacing."""
    by_size = defaultdict(list)
    for sequence in sequences:
        by_size[round(glyphs[sequence[0][0]].size)].append(sequence)
    for size, own in by_size.items():
        indices = [index for index, glyph in enumerate(glyphs) if round(glyph.size) == size]
        spacing, vertical = median(spacing for _, _, spacing in own), own[0][1]
        is_even = all(v == vertical and abs(other - spacing) < 0.15 * size for _, v, other in own)
        is_usual = len(own) > 2 and is_even and sum(len(members) for members, _, _ in own) > 0.5 * len(indices)
        yield from [(indices, vertical, spacing)] if is_usual else own


def _spaced_sequences(glyphs: Sequence[Glyph], loose: list[int]) -> Iterator[_Sequence]:
    """Yield each line of spaced type. Ruby may come between its glyphs."""
    by_size = defaultdict(list)
    for index in loose:
        if glyphs[index].rotation <= SIDEWAYS:
            by_size[round(glyphs[index].size)].append(index)
    for indices in by_size.values():
        links = ((a, b, _direction(glyphs[a], glyphs[b], _MAX_LETTER_SPACING)) for a, b in pairwise(indices))
        for vertical, linked in groupby(links, lambda link: link[2]):
            if vertical is None:
                continue
            chain = list(linked)
            pairs = [(glyphs[a], glyphs[b]) for a, b, _ in chain]
            japanese = [(a, b) for a, b in pairs if CJK.match(a.text) and CJK.match(b.text)]
            if len(japanese) + 1 < _MIN_SPACED or 2 * sum(a.text.isalpha() for a, _ in japanese) < len(japanese):
                continue
            spacing = median(b.box.y0 - a.box.y1 if vertical else b.box.x0 - a.box.x1 for a, b in japanese)
            if spacing > 0.25 * pairs[0][0].size:
                yield [chain[0][0], *(b for _, b, _ in chain)], vertical, spacing


def _is_page_vertical(groups: Sequence[_Group], glyphs: Sequence[Glyph]) -> bool:
    """Count the glyphs whose direction is known. If they are few, see on which side Japanese has its near neighbour."""
    counts = {True: 0.0, False: 0.0, None: 0.0}
    for group, vertical in groups:
        counts[vertical] += len(group) / (2 if group[0].text.isascii() else 1)
    if counts[None] < abs(counts[True] - counts[False]):
        return counts[True] > counts[False]
    japanese = [glyph for glyph in glyphs if CJK.match(glyph.text)]

    def closeness(vertical: bool) -> float:
        spans = sorted((round((s := g.box.turned(vertical)).y0 * 2 / g.size), g.size, s.x0, s.x1) for g in japanese)
        gaps = (max(0, b[2] - a[3]) / a[1] for a, b in pairwise(spans) if a[:2] == b[:2])
        return sum(1 / (1 + (gap / _MAX_GAP_IN_RUN) ** 4) for gap in gaps)

    sideways = sum(glyph.rotation == SIDEWAYS or glyph.vertical_font for glyph in glyphs)
    latin = sum(glyph.rotation == UPRIGHT and not glyph.vertical_font for glyph in glyphs if not CJK.match(glyph.text))
    return closeness(True) + sideways > closeness(False) + latin / 2


def _continues(run: GlyphRun, other: GlyphRun) -> bool:
    along, across = run.span.overlap(other.box.turned(run.vertical))
    return across > 0.45 * min(run.size, other.size) and along > -MAX_GAP_IN_LINE * run.size
