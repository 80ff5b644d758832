"""Glyphs become runs, and runs become lines. Positions decide the result; the glyphs' order only makes it faster."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from jdococr.layout.glyphs import SIDEWAYS, SKEWED, UPRIGHT, UPWARDS, Glyph
from jdococr.layout.page import CJK, RUBY, SUP_END, SUP_START, WATERMARK, Box, Line, median_size

# These gaps are in ems. Glyphs of a run are closer than two lines are, and a gutter is wider than any gap in a line.
_MAX_GAP_IN_RUN, _MAX_GAP_IN_LINE, _WORD_SPACE = 0.35, 0.7, 0.17
# Tate-chu-yoko is a few digits set side by side in a vertical line. It is at most this many ems wide.
_TATE_CHU_YOKO, _TATE_CHU_YOKO_IN_BRACKETS = 1.8, 2.6
# Ruby and superscripts have at most this share of their line's font size.
_RUBY_SIZE, _SUPERSCRIPT_SIZE = 0.68, 0.86
# Two font sizes in one line differ by less than this factor.
_MAX_SIZE_RATIO = 2.5
_KANA = re.compile(r"[\u3041-\u30ff\s]+")


@dataclass(slots=True, eq=False)
class GlyphRun:
    """Glyphs of one size that touch each other and follow one direction."""

    glyphs: list[Glyph]
    box: Box
    vertical: bool

    @property
    def size(self) -> float:
        return self.glyphs[0].size


def build_runs(glyphs: Sequence[Glyph]) -> list[GlyphRun]:
    """Group consecutive glyphs into runs, and decide whether each run is vertical."""
    groups: list[list[Glyph]] = []
    directions: list[bool | None] = []  # True is vertical, False is horizontal, and None is not known yet.
    for glyph in glyphs:
        vertical = _direction(groups[-1][-1], glyph) if groups else None
        if vertical is not None and directions[-1] in (None, vertical):
            groups[-1].append(glyph)
            directions[-1] = vertical
        else:
            groups.append([glyph])
            directions.append(True if glyph.vertical_font or glyph.rotation % 2 else None)
    page_is_vertical, runs, unsure = _is_page_vertical(glyphs), [], []
    for group, vertical in zip(groups, directions, strict=True):
        # A list's labels may be drawn one under the other, separately from their lines. They are not a vertical run.
        is_unusual = vertical and not page_is_vertical
        if is_unusual and not any(glyph.rotation or glyph.vertical_font or CJK.match(glyph.text) for glyph in group):
            runs += [GlyphRun([glyph], glyph.box, False) for glyph in group]
            continue
        run = GlyphRun(group, Box.around(glyph.box for glyph in group), bool(vertical))
        max_ems = _TATE_CHU_YOKO_IN_BRACKETS if group[0].text + group[-1].text == "()" else _TATE_CHU_YOKO
        if vertical is None or (not vertical and run.box.width <= max_ems * run.size and not CJK.match(group[-1].text)):
            run.vertical = page_is_vertical
            unsure.append(len(runs))
        runs.append(run)
    # A neighbour overrides the page's direction, as for a single digit in a vertical tab on a horizontal page.
    for index in unsure:
        run, neighbours = runs[index], runs[max(0, index - 1) : index] + runs[index + 1 : index + 2]
        continued = (other for other in neighbours if len(other.glyphs) > 1 and _continues(other, run))
        run.vertical = next(continued, run).vertical
    return runs


def build_lines(runs: Sequence[GlyphRun]) -> list[Line]:
    """Join runs into lines, in no particular order. A line is split at each wide gap, which may be a gutter."""
    by_direction = ([run for run in runs if run.vertical == vertical] for vertical in (False, True))
    lines = [_build_line(chain) for group in by_direction for chain in _chain_runs(group)]
    _mark_ruby(lines)
    return lines


def space_between(before: str, after: str, gap_em: float, source_space: str = "") -> str:
    """Return the space character, if any, that a gap between two characters stands for."""
    if source_space and gap_em > _WORD_SPACE / 2:
        return source_space
    if CJK.match(before) or CJK.match(after):
        return "　" if gap_em >= 0.9 else ""
    return " " if gap_em > _WORD_SPACE else ""


def _direction(last: Glyph, glyph: Glyph) -> bool | None:
    """Return True if the glyph continues the last one vertically, False if horizontally, and None if it does not."""
    a, b, size, rotations = last.box, glyph.box, glyph.size, (last.rotation, glyph.rotation)
    if abs(last.size - size) > 0.03 * size or (last.rotation != glyph.rotation and max(rotations) > SIDEWAYS):
        return None
    if glyph.rotation > SIDEWAYS:  # Other rotations are rare, so such glyphs simply keep the source's order.
        return glyph.rotation == UPWARDS if min(a.overlap(b)) > -size else None
    max_gap = _MAX_GAP_IN_RUN * size
    same_baseline = abs(a.y0 - b.y0) < 0.2 * size and rotations == (UPRIGHT, UPRIGHT) and not glyph.vertical_font
    if same_baseline and b.x0 >= a.x0 and b.x0 - a.x1 < max_gap:
        return False
    # An upright digit may have a second one beside it, which the source may list anywhere.
    if any(g.text.isascii() and not (g.rotation or g.vertical_font) for g in (last, glyph)):
        return None
    return True if abs(a.x0 + a.x1 - b.x0 - b.x1) < 0.4 * size and b.y0 >= a.y0 and b.y0 - a.y1 < max_gap else None


def _is_page_vertical(glyphs: Sequence[Glyph]) -> bool:
    """Return whether more Japanese characters touch one below them than one beside them."""
    japanese = [glyph for glyph in glyphs if CJK.match(glyph.text)]

    def touching_pairs(vertical: bool) -> int:
        spans = sorted((round((s := g.box.turned(vertical)).y0 * 2 / g.size), g.size, s.x0, s.x1) for g in japanese)
        return sum(a[:2] == b[:2] and b[2] - a[3] < _MAX_GAP_IN_RUN * a[1] for a, b in pairwise(spans))

    sideways = sum(glyph.rotation == SIDEWAYS for glyph in glyphs)
    latin = len(glyphs) - len(japanese) - sideways
    return touching_pairs(True) + sideways > touching_pairs(False) + latin / 2


def _continues(run: GlyphRun, other: GlyphRun) -> bool:
    along, across = run.box.turned(run.vertical).overlap(other.box.turned(run.vertical))
    return across > 0.45 * min(run.size, other.size) and along > -_MAX_GAP_IN_LINE * run.size


def _chain_runs(runs: list[GlyphRun]) -> list[list[GlyphRun]]:
    """Sweep along the writing direction, and add each run to the unfinished line that it overlaps most."""
    chains: list[list[GlyphRun]] = []
    # Each entry has a line's runs, its end so far, and the span and size of its largest type.
    active: list[tuple[list[GlyphRun], float, Box, float]] = []
    spans = {run: _padded_span(run) for run in runs}
    for run, span in sorted(spans.items(), key=lambda pair: (round(pair[1].x0, 1), pair[0].box.x0)):
        active = [entry for entry in active if span.x0 - entry[1] <= _MAX_GAP_IN_LINE * _MAX_SIZE_RATIO * entry[3]]
        best, best_overlap = None, 0.0
        for index, (_, end, band, size) in enumerate(active):
            overlap = min(band.y1, span.y1) - max(band.y0, span.y0)
            if overlap > best_overlap and overlap > 0.45 * min(band.height, span.height, size, run.size):
                smaller, larger = sorted((size, run.size))
                if -1.05 * larger <= span.x0 - end <= _MAX_GAP_IN_LINE * larger and larger < _MAX_SIZE_RATIO * smaller:
                    best, best_overlap = index, overlap
        if run.glyphs[0].rotation > SIDEWAYS:
            chains.append([run])
        elif best is None:
            chains.append([run])
            active.append((chains[-1], span.x1, span, run.size))
        else:
            chain, end, band, size = active[best]
            chain.append(run)
            if (run.size, span.height) > (size, band.height):
                band, size = span, run.size
            active[best] = (chain, max(end, span.x1), band, size)
    return chains


def _padded_span(run: GlyphRun) -> Box:
    """Return the run's span, at least one em thick. An upright digit is narrower than its vertical line."""
    span = run.box.turned(run.vertical)
    padding = max(0, run.size - span.height) / 2
    return span._replace(y0=span.y0 - padding, y1=span.y1 + padding)


def _build_line(runs: list[GlyphRun]) -> Line:
    vertical, length_by_size, weights = runs[0].vertical, defaultdict[float, float](float), Counter[int]()
    for run in runs:
        length_by_size[run.size] += run.box.turned(vertical).width
        weights.update(glyph.weight for glyph in run.glyphs if glyph.text.isalpha())
    size = max(length_by_size, key=length_by_size.__getitem__)
    main = [run for run in runs if run.size > _SUPERSCRIPT_SIZE * size]
    middle = max(main, key=lambda run: len(run.glyphs)).box.turned(vertical).centre[1]
    parts, last, end = [], "", 0.0
    for run in runs:
        rise = middle - run.box.turned(vertical).centre[1]
        is_superscript = run not in main and (rise > 0.15 * size or run.glyphs[0].text in "*∗†‡")
        texts = []
        for text, (x0, y0, x1, y1), glyph_size, _, rotation, _, space, *_ in run.glyphs:
            start, stop = (-y1, -y0) if rotation == UPWARDS else (y0, y1) if vertical else (x0, x1)
            texts += [space_between(last, text, (start - end) / glyph_size, space) if last else "", text]
            last, end = text, stop
        parts += [SUP_START, *texts[1:], SUP_END] if is_superscript else texts
    # The lightest common weight counts, so that one bold word does not make the line look like a heading.
    common_weights = (weight for weight, count in weights.items() if count > 0.1 * weights.total())
    weight = min(common_weights, default=runs[0].glyphs[0].weight)
    whole, band = Box.around(run.box for run in runs), Box.around(run.box for run in main)
    box = Box(band.x0, whole.y0, band.x1, whole.y1) if vertical else Box(whole.x0, band.y0, whole.x1, band.y1)
    line = Line("".join(parts).replace(SUP_END + SUP_START, ""), box, size, vertical, weight)
    line.glyphs = [glyph for run in runs for glyph in run.glyphs]
    if runs[0].glyphs[0].rotation == SKEWED:
        line.role = WATERMARK
    return line


def _mark_ruby(lines: list[Line]) -> None:
    """Mark small lines beside larger ones. Beside a heading, only kana or tiny type is ruby. A sentence never is."""
    body_size = median_size(line for line in lines if not _KANA.fullmatch(line.text))
    max_size = max((line.size for line in lines), default=0)
    for line in lines:
        is_small = line.size <= _RUBY_SIZE * (max_size if _KANA.fullmatch(line.text) else body_size)
        if is_small and "。" not in line.text and any(_is_ruby_of(line, base) for base in lines):
            line.role = RUBY


def _is_ruby_of(line: Line, base: Line) -> bool:
    """Return whether the line lies along the upper or right side of a line of much larger type."""
    if line.size > _RUBY_SIZE * base.size:
        return False
    span, base_span = line.box.turned(base.vertical), base.span
    along, across = span.overlap(base_span)
    is_above = across > -0.4 * base.size and span.centre[1] < base_span.y0 + 0.1 * base.size
    return along > -0.1 * line.size and is_above and span.height < 1.6 * line.size
