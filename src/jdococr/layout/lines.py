"""Runs become lines. Positions decide the result, so the runs may come in any order."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from jdococr.layout import ruby
from jdococr.layout.boxes import Box
from jdococr.layout.glyphs import SIDEWAYS, SKEWED, UPSIDE_DOWN, UPWARDS, Glyph
from jdococr.layout.gutters import Chain, cut_at_gutters
from jdococr.layout.page import CJK, RUBY, SUP_END, SUP_START, WATERMARK, Line
from jdococr.layout.runs import MAX_GAP_IN_LINE, GlyphRun

# These gaps are in ems. A wider one parts two Latin words, or may part two cells of a table.
_WORD_SPACE, CELL_GAP = 0.17, 0.45
# A warichu has half-size type, and may stand this many ems apart from the rest of its line.
_MAX_GAP_AT_WARICHU = 0.95
# Superscripts have at most this share of their line's font size, and the two rows of a warichu this share.
_SUPERSCRIPT_SIZE, _WARICHU_SIZE = 0.86, 0.75
# Two font sizes in one line differ by less than this factor.
_MAX_SIZE_RATIO = 2.5
# These small marks at the left of a vertical line tell in which order to read classical Chinese.
_KAERITEN = set("レ一二三四上中下甲乙丙丁天地人㆐㆑㆒㆓㆔㆕㆖㆗㆘㆙㆚㆛㆜㆝㆞㆟")


@dataclass(slots=True)
class _OpenLine:
    runs: Chain
    end: float
    # These are the span and size of the largest type, and the start of its last run.
    band: Box
    size: float
    main_start: float

    def add(self, run: GlyphRun, span: Box) -> None:
        self.runs.append(run)
        self.end = max(self.end, span.x1)
        if (run.size, span.height) > (self.size, self.band.height):
            self.band, self.size = span, run.size
        if run.size > _WARICHU_SIZE * self.size:
            self.main_start = span.x0


def build_lines(runs: Sequence[GlyphRun], rules: Sequence[Box] = ()) -> list[Line]:
    """Join runs into lines, in no particular order. A line is split at each gutter, and at each gap that may be one."""
    lines = []
    for vertical in (False, True):
        for chain in cut_at_gutters(_chain_runs([run for run in runs if run.vertical == vertical]), rules):
            marks = _kaeriten(chain) if vertical and len(chain) > 1 else []
            lines.append(_build_line([run for run in chain if run not in marks] if marks else chain))
            lines += (Line(_text_of(run), run.box, run.size, True, role=RUBY, glyphs=run.glyphs) for run in marks)
    ruby.mark_ruby(lines)
    return lines


def space_between(before: str, after: str, gap_em: float, source_space: str = "") -> str:
    """Return the space character, if any, that a gap between two characters stands for."""
    if source_space and gap_em > _WORD_SPACE / 2:
        return source_space
    if CJK.match(before) or CJK.match(after):
        return "　" if gap_em >= 0.9 else ""
    return " " if gap_em > _WORD_SPACE else ""


def split_at_gaps(line: Line) -> list[list[Glyph]]:
    """Split a horizontal line's glyphs wherever a table's next cell could start."""
    pieces, min_gap = [[line.glyphs[0]]], CELL_GAP * line.size
    for last, glyph in pairwise(line.glyphs):
        if (gap := glyph.box.x0 - last.box.x1) >= min_gap:
            # A full-width stop or bracket may be drawn in half an em, with the other half left blank.
            is_spaced = (
                (last.monospace and glyph.monospace) or last.text[-1] in "、。，．）」" or glyph.text[0] in "（「"
            )
            pieces += [[]] * (gap >= 0.75 * line.size or not is_spaced)
        pieces[-1].append(glyph)
    return pieces


def glyph_text(glyphs: Sequence[Glyph]) -> str:
    """Return the text of some glyphs of a horizontal line."""
    spaces = (
        space_between(a.text[-1], b.text[0], (b.box.x0 - a.box.x1) / b.size, b.space_before)
        for a, b in pairwise(glyphs)
    )
    return "".join(space + glyph.text for space, glyph in zip(["", *spaces], glyphs, strict=True))


def _chain_runs(runs: list[GlyphRun]) -> list[Chain]:
    """Sweep along the writing direction, and add each run to the unfinished line that it overlaps most."""
    chains: list[Chain] = []
    active: list[_OpenLine] = []
    spans = {run: _padded_span(run) for run in runs}
    for run, span in sorted(spans.items(), key=lambda pair: (round(pair[1].x0, 1), pair[0].box.x0)):
        if run.glyphs[0].rotation > SIDEWAYS:
            chains.append([run])
            continue
        size = run.size
        active = [line for line in active if span.x0 - line.end <= 2 * _MAX_SIZE_RATIO * line.size]
        fitting = []
        for line in active:
            band = line.band
            if band.y0 < span.y1 and span.y0 < band.y1 and (overlap := _overlap_if_continued(line, span, size)):
                fitting.append((overlap, line))
        if not fitting:
            chains.append([run])
            active.append(_OpenLine(chains[-1], span.x1, span, size, span.x0))
            continue
        best = max(fitting, key=lambda pair: pair[0])[1]
        # A line may start with the two rows of a warichu, which end at different places.
        if best.size <= _WARICHU_SIZE * size and (other := _other_row(best, active, span, size)):
            best.runs += other.runs
            other.runs.clear()
            active = [line for line in active if line is not other]
        best.add(run, span)
    return [chain for chain in chains if chain]


def _overlap_if_continued(line: _OpenLine, span: Box, size: float) -> float:
    """Return how far a run overlaps the line across the writing direction, or 0 if it cannot be part of the line."""
    overlap = min(line.band.y1, span.y1) - max(line.band.y0, span.y0)
    smaller, larger = sorted((line.size, size))
    if overlap <= 0.45 * min(line.band.height, span.height, smaller) or larger >= _MAX_SIZE_RATIO * smaller:
        return 0
    # The second row of a warichu starts where the first one did, and a mark may stand between two glyphs of a run.
    earliest = line.main_start if size <= _WARICHU_SIZE * line.size else line.end - 1.05 * larger
    max_gap = (_MAX_GAP_AT_WARICHU if 0.45 < smaller / larger < 0.55 else MAX_GAP_IN_LINE) * larger
    return overlap if span.x0 >= earliest and span.x0 - line.end <= max_gap else 0


def _other_row(row: _OpenLine, active: list[_OpenLine], span: Box, size: float) -> _OpenLine | None:
    for line in active:
        is_inside = line.band.overlap(span)[1] > 0.6 * line.size and -0.3 * size < span.x0 - line.end < 2.1 * size
        is_aligned = abs(line.runs[0].span.x0 - row.runs[0].span.x0) < 0.6 * size and line.size == row.size
        if line is not row and is_inside and is_aligned:
            return line
    return None


def _padded_span(run: GlyphRun) -> Box:
    """Return the run's span, at least one em thick. An upright digit is narrower than its vertical line."""
    x0, y0, x1, y1 = run.span
    padding = max(0, run.size - (y1 - y0)) / 2
    return Box(x0, y0 - padding, x1, y1 + padding)


def _kaeriten(chain: Chain) -> Chain:
    largest = max(chain, key=lambda run: run.size)
    small = [run for run in chain if run.size <= ruby.MAX_SIZE * largest.size]
    left = [run for run in small if run.span.centre[1] > largest.span.centre[1] + 0.1 * largest.size]
    return left if all(len(run.glyphs) <= 2 and set(_text_of(run)) <= _KAERITEN for run in left) else []


def _text_of(run: GlyphRun) -> str:
    return "".join(glyph.text for glyph in run.glyphs)


def _warichu_in_order(runs: Chain) -> tuple[Chain, set[GlyphRun]]:
    """Put the first row of each warichu before the second. Return the runs, and those that belong to a warichu."""
    largest = max(runs, key=lambda run: (run.size, len(run.glyphs)))
    middle, ordered, warichu = largest.span.centre[1], list[GlyphRun](), set[GlyphRun]()
    for is_small, group in groupby(runs, lambda run: run.size <= _WARICHU_SIZE * largest.size):
        stretch = list(group)
        if is_small and len(stretch) > 1 and CJK.search("".join(map(_text_of, stretch))):
            rows = [[run for run in stretch if (run.span.centre[1] > middle) == second] for second in (False, True)]
            if all(rows) and _are_side_by_side(*(Box.around(run.span for run in row) for row in rows)):
                stretch = [run for row in rows for run in sorted(row, key=lambda run: run.span.x0)]
                warichu.update(stretch)
        ordered += stretch
    return ordered, warichu


def _are_side_by_side(first: Box, second: Box) -> bool:
    along, across = first.overlap(second)
    return along > 0 and across < 0.5 * min(first.height, second.height)


def _build_line(runs: Chain) -> Line:
    runs, warichu = _warichu_in_order(runs) if len(runs) > 2 else (runs, set())
    vertical, rotation, length_by_size = runs[0].vertical, runs[0].glyphs[0].rotation, defaultdict[float, float](float)
    for run in runs:
        length_by_size[run.size] += 0 if run in warichu else run.span.width
    size = max(length_by_size, key=length_by_size.__getitem__)
    main = [run for run in runs if run.size > _SUPERSCRIPT_SIZE * size]
    glyphs = [glyph for run in runs for glyph in run.glyphs]
    # The lightest common weight counts, so that one bold word does not make the line look like a heading.
    # Latin words in Japanese text often have a font of another weight, so they count only if there is little else.
    letters = [glyph for glyph in glyphs if glyph.text.isalpha() and not glyph.monospace]
    japanese = [glyph.weight for glyph in letters if not glyph.text.isascii()]
    weights = Counter(japanese if 5 * len(japanese) > len(letters) else [glyph.weight for glyph in letters])
    weight = min((w for w, count in weights.items() if count > 0.1 * weights.total()), default=glyphs[0].weight)
    whole, band = Box.around(run.box for run in runs), Box.around(run.box for run in main)
    box = Box(band.x0, whole.y0, band.x1, whole.y1) if vertical else Box(whole.x0, band.y0, whole.x1, band.y1)
    text = "".join(_texts(runs, main, warichu, size)).replace(SUP_END + SUP_START, "")
    line = Line(text, box, size, vertical, weight, glyphs=glyphs, flipped=rotation in (UPSIDE_DOWN, UPWARDS))
    if rotation == SKEWED:
        line.role = WATERMARK
    return line


def _texts(runs: Chain, main: Chain, warichu: set[GlyphRun], size: float) -> Iterator[str]:
    middle = max(main, key=lambda run: len(run.glyphs)).span.centre[1]
    vertical, last, end = runs[0].vertical, "", 0.0
    for run in runs:
        is_small = run.size <= _SUPERSCRIPT_SIZE * size and run not in warichu
        is_superscript = is_small and (middle - run.span.centre[1] > 0.15 * size or run.glyphs[0].text in "*∗†‡")
        flipped, texts = run.glyphs[0].rotation in (UPSIDE_DOWN, UPWARDS), []
        for glyph in run.glyphs:
            x0, y0, x1, y1 = glyph.box.flipped() if flipped else glyph.box
            if last and (gap := ((y0 if vertical else x0) - end) / glyph.size) > _WORD_SPACE / 2:
                texts.append(space_between(last, glyph.text, gap, glyph.space_before))
            texts.append(last := glyph.text)
            end = y1 if vertical else x1
        yield SUP_START + "".join(texts).lstrip() + SUP_END if is_superscript else "".join(texts)
