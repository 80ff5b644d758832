"""From glyphs to pieces of lines, by where they stand. The file's own order only makes that quicker."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from jdococr.layout.glyphs import ASKEW, SIDEWAYS, UPRIGHT, UPWARDS, Glyph
from jdococr.layout.page import LOWERED, RAISED, RUBY, WATERMARK, WIDE, Box, Line, usual_size

# All in ems. Characters of a line are closer than lines are; a gutter is wider than any space within a line.
_TOUCHING, _IN_A_LINE, _WORD_SPACE = 0.35, 0.7, 0.17
# A few digits that stand upright, side by side, in a vertical line.
_UPRIGHT_DIGITS, _UPRIGHT_IN_BRACKETS = 1.8, 2.6
_RUBY_SIZE, _SUPERSCRIPT_SIZE = 0.68, 0.86
# Between two sizes of type in one line.
_MAX_SIZE_RATIO = 2.5
_KANA = re.compile(r"[\u3041-\u30ff\s]+")


@dataclass(slots=True, eq=False)
class GlyphRun:
    """Glyphs of one size that touch, in one direction."""

    glyphs: list[Glyph]
    box: Box
    vertical: bool

    @property
    def size(self) -> float:
        return self.glyphs[0].size


def runs_of(glyphs: Sequence[Glyph]) -> list[GlyphRun]:
    groups: list[list[Glyph]] = []
    ways: list[bool | None] = []
    for glyph in glyphs:
        way = _way(groups[-1][-1], glyph) if groups else None
        if way is not None and ways[-1] in (None, way):
            groups[-1].append(glyph)
            ways[-1] = way
        else:
            groups.append([glyph])
            ways.append(True if glyph.vertical or glyph.turn % 2 else None)
    page_way, runs, unsure = _is_vertical(glyphs), [], []
    for group, way in zip(groups, ways, strict=True):
        # Labels of a list may be drawn one under the other, apart from their lines.
        if way and not page_way and not any(g.turn or g.vertical or WIDE.match(g.text) for g in group):
            runs += [GlyphRun([glyph], glyph.box, False) for glyph in group]
            continue
        run = GlyphRun(group, Box.around(glyph.box for glyph in group), page_way if way is None else way)
        widest = _UPRIGHT_IN_BRACKETS if group[0].text + group[-1].text == "()" else _UPRIGHT_DIGITS
        if way is None or (not way and run.box.width <= widest * run.size and not WIDE.match(group[-1].text)):
            run.vertical = page_way
            unsure.append(len(runs))
        runs.append(run)
    for index in unsure:  # a vertical tab on a horizontal page may have a lone digit in it, and the other way round
        run = runs[index]
        near = [
            runs[other] for other in (index - 1, index + 1) if 0 <= other < len(runs) and len(runs[other].glyphs) > 1
        ]
        run.vertical = next((other.vertical for other in near if _continues(other, run)), run.vertical)
    return runs


def lines_of(runs: Sequence[GlyphRun]) -> list[Line]:
    """A line comes in pieces where it has wide gaps, since any of those may be a gutter."""
    lines = [
        _line(group) for vertical in (False, True) for group in _chains([r for r in runs if r.vertical == vertical])
    ]
    _mark_ruby(lines)
    return lines


def spacing(before: str, after: str, gap_em: float, typed: str = "") -> str:
    if typed and gap_em > _WORD_SPACE / 2:
        return typed
    if WIDE.match(before) or WIDE.match(after):
        return "　" if gap_em >= 0.9 else ""
    return " " if gap_em > _WORD_SPACE else ""


def _way(last: Glyph, glyph: Glyph) -> bool | None:
    """Whether the glyph goes on downwards or sideways from the last. None if it does neither."""
    a, b, size = last.box, glyph.box, glyph.size
    if abs(last.size - size) > 0.03 * size or (last.turn != glyph.turn and max(last.turn, glyph.turn) > SIDEWAYS):
        return None
    if glyph.turn > SIDEWAYS:  # upside down, running upwards or askew: too rare to be worth more than the file's order
        return glyph.turn == UPWARDS if min(a.common(b)) > -size else None
    reach = _TOUCHING * size
    level = abs(a.y0 - b.y0) < 0.2 * size and last.turn == glyph.turn == UPRIGHT and not glyph.vertical
    if level and b.x0 >= a.x0 and b.x0 - a.x1 < reach:
        return False
    # An upright digit may have a second beside it, wherever the file has that one.
    if any(one.text.isascii() and not (one.turn or one.vertical) for one in (last, glyph)):
        return None
    if abs(a.x0 + a.x1 - b.x0 - b.x1) < 0.4 * size and b.y0 >= a.y0 and b.y0 - a.y1 < reach:
        return True
    return None


def _is_vertical(glyphs: Sequence[Glyph]) -> bool:
    """Whether more Japanese characters touch one below them than one beside them."""
    wide = [glyph for glyph in glyphs if WIDE.match(glyph.text)]

    def touches(vertical: bool) -> int:
        spans = sorted((round((s := g.box.turned(vertical)).y0 * 2 / g.size), g.size, s.x0, s.x1) for g in wide)
        return sum(a[:2] == b[:2] and b[2] - a[3] < _TOUCHING * a[1] for a, b in pairwise(spans))

    sideways = sum(glyph.turn == SIDEWAYS for glyph in glyphs)
    latin = len(glyphs) - len(wide) - sideways
    return touches(True) + sideways > touches(False) + latin / 2


def _continues(run: GlyphRun, other: GlyphRun) -> bool:
    along, across = run.box.turned(run.vertical).common(other.box.turned(run.vertical))
    return across > 0.45 * min(run.size, other.size) and along > -_IN_A_LINE * run.size


def _chains(runs: list[GlyphRun]) -> list[list[GlyphRun]]:
    done: list[list[GlyphRun]] = []
    # Each with its end so far, and the place and size of its largest type.
    growing: list[tuple[list[GlyphRun], float, Box, float]] = []
    for span, run in sorted(
        ((_band(run), run) for run in runs), key=lambda pair: (round(pair[0].x0, 1), pair[1].box.x0)
    ):
        growing = [one for one in growing if span.x0 - one[1] <= _IN_A_LINE * _MAX_SIZE_RATIO * one[3]]
        best, most = None, 0.0
        for index, (_, end, band, size) in enumerate(growing):
            shared = min(band.y1, span.y1) - max(band.y0, span.y0)
            if shared > most and shared > 0.45 * min(band.height, span.height, size, run.size):
                larger = max(size, run.size)
                if -1.05 * larger <= span.x0 - end <= _IN_A_LINE * larger and larger < _MAX_SIZE_RATIO * min(
                    size, run.size
                ):
                    best, most = index, shared
        if run.glyphs[0].turn > SIDEWAYS:
            done.append([run])
        elif best is None:
            growing.append(([run], span.x1, span, run.size))
            done.append(growing[-1][0])
        else:
            chain, end, band, size = growing[best]
            chain.append(run)
            if run.size > size or (run.size == size and span.height > band.height):
                band, size = span, run.size
            growing[best] = (chain, max(end, span.x1), band, size)
    return done


def _band(run: GlyphRun) -> Box:
    """An upright digit is narrower than its line."""
    span = run.box.turned(run.vertical)
    lack = max(0, run.size - span.height) / 2
    return span._replace(y0=span.y0 - lack, y1=span.y1 + lack)


def _line(runs: list[GlyphRun]) -> Line:
    vertical, sizes, weights = runs[0].vertical, defaultdict[float, float](float), Counter[int]()
    for run in runs:
        sizes[run.size] += run.box.turned(vertical).width
        weights.update(glyph.weight for glyph in run.glyphs if glyph.text.isalpha())
    size = max(sizes, key=sizes.__getitem__)
    main = [run for run in runs if run.size > _SUPERSCRIPT_SIZE * size]
    middle = max(main, key=lambda run: len(run.glyphs)).box.turned(vertical).centre[1]
    parts, last, end = [], None, 0.0
    for run in runs:
        lift = middle - run.box.turned(vertical).centre[1]
        raised = run not in main and (lift > 0.15 * size or run.glyphs[0].text in "*∗†‡")
        own = []
        for glyph in run.glyphs:
            x0, y0, x1, y1 = glyph.box
            start, stop = (-y1, -y0) if glyph.turn == UPWARDS else (y0, y1) if vertical else (x0, x1)
            own += [spacing(last.text, glyph.text, (start - end) / glyph.size, glyph.space) if last else "", glyph.text]
            last, end = glyph, stop
        parts += [RAISED, *own[1:], LOWERED] if raised else own
    text = "".join(parts).replace(LOWERED + RAISED, "")
    # A heading is heavy throughout. One heavy word does not make one.
    weight = min(
        (weight for weight, count in weights.items() if count > 0.1 * weights.total()), default=runs[0].glyphs[0].weight
    )
    whole, band = Box.around(run.box for run in runs), Box.around(run.box for run in main)
    box = Box(band.x0, whole.y0, band.x1, whole.y1) if vertical else Box(whole.x0, band.y0, whole.x1, band.y1)
    line = Line(text, box, size, vertical, weight)
    if runs[0].glyphs[0].turn == ASKEW:
        line.role = WATERMARK
    return line


def _mark_ruby(lines: list[Line]) -> None:
    """Beside a heading, only kana or the very small is ruby. A sentence never is."""
    usual = usual_size(line for line in lines if not _KANA.fullmatch(line.text))
    largest = max((line.size for line in lines), default=0)
    for line in lines:
        is_small = line.size <= _RUBY_SIZE * (largest if _KANA.fullmatch(line.text) else usual)
        if is_small and "。" not in line.text and any(_hugs(line, base) for base in lines):
            line.role = RUBY


def _hugs(line: Line, base: Line) -> bool:
    """Whether it lies along the upper or right side of a line of much larger type."""
    if line.size > _RUBY_SIZE * base.size:
        return False
    own, other = line.box.turned(base.vertical), base.span
    along, across = own.common(other)
    is_above = across > -0.4 * base.size and own.centre[1] < other.y0 + 0.1 * base.size
    return along > -0.1 * line.size and is_above and own.height < 1.6 * line.size
