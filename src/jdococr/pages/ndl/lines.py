"""Turning a scan's annotated boxes into the upright lines of each page, without ruby."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from jdococr.layout.boxes import Box, find_gaps
from jdococr.layout.page import BODY, Line, median_size, mostly_vertical
from jdococr.pages.ndl.scan import UNREADABLE, AnnotatedLine, upright_box

# The text of two facing pages is at least this many ems apart.
_MIN_FOLD = 2.5
# Ruby and warichu have at most this share of their line's thickness. They are half its size, but boxes have a border.
_SMALL = 0.75
# A shorter line does not show the skew well.
_MIN_CHARACTERS = 5
_RUBY_TEXT = re.compile(rf"[\u3041-\u30ff〱-〵々、。•●○◦﹅﹆{UNREADABLE}\s]+")


def split_spread(annotated: Sequence[AnnotatedLine]) -> list[list[AnnotatedLine]]:
    """Return the lines of each page, in reading order. The fold is the widest empty strip near the middle."""
    lines = upright_lines(annotated, 0)
    frame = Box.around(line.box for line in lines)
    gaps = find_gaps(((line.box.x0, line.box.x1) for line in lines), _MIN_FOLD * median_size(lines))
    central = [gap for gap in gaps if gap[1] > frame.x0 + frame.width / 4 and gap[0] < frame.x1 - frame.width / 4]
    if not central or frame.width < 0.9 * frame.height:
        return [list(annotated)]
    fold, _ = max(central, key=lambda gap: gap[1] - gap[0])
    pairs = list(zip(annotated, lines, strict=True))
    left, right = ([one for one, line in pairs if (line.box.x1 <= fold) == is_left] for is_left in (True, False))
    return [right, left] if mostly_vertical(lines) else [left, right]


def skew_of(annotated: Sequence[AnnotatedLine]) -> float:
    """Return the angle in radians by which the page is turned clockwise."""
    axes = (line.axis for line in annotated if line.axis and len(line.text) >= _MIN_CHARACTERS)
    angles = (math.atan2(end[1] - start[1], end[0] - start[0]) for start, end in axes)
    return median([math.remainder(angle, math.pi / 2) for angle in angles] or [0])


def upright_lines(annotated: Sequence[AnnotatedLine], skew: float) -> list[Line]:
    """Build a line from each annotation. One that is too short to have a direction takes the page's."""
    lines = []
    for one in annotated:
        box = upright_box(one.points, skew)
        box = box if min(box.width, box.height) >= 1 else box.expanded(0.5)
        vertical = box.height > box.width if one.vertical is None else one.vertical
        lines.append(Line(one.text, box, box.turned(vertical).height, vertical, role=one.role))
    vertical, size = mostly_vertical(lines), median_size(lines)
    for line in lines:
        is_tate_chu_yoko = vertical and line.text.isascii() and line.box.width < 1.3 * size
        if len(line.text) == 1 or is_tate_chu_yoko:
            line.vertical, line.size = vertical, line.box.turned(vertical).height
    return lines


def with_warichu_joined(lines: Sequence[Line]) -> list[Line]:
    """Warichu is a note in two rows within a line. Its rows become one piece, so that the line is read through it."""
    size, joined = median_size(lines), list(lines)
    # On a page of commentary, most characters are in the small type.
    size = max([size, *(line.size for line in lines if len(line.text) >= _MIN_CHARACTERS)])
    small = sorted((line for line in lines if line.size <= _SMALL * size and line.role == BODY), key=_across)
    spans = {line: line.span for line in lines}
    for index, first in enumerate(small):
        for second in small[index + 1 :]:
            if _across(second) - _across(first) > 1.4 * first.size:
                break
            if abs(spans[first].x0 - spans[second].x0) > first.size or first.vertical != second.vertical:
                continue
            box = Box.around([first.box, second.box])
            note = replace(first, text=first.text + second.text, box=box, size=box.turned(first.vertical).height)
            are_rows = note.size > 1.5 * first.size and first in joined and second in joined
            if are_rows and any(_interrupts(note, line) for line in lines if first.size <= _SMALL * line.size):
                joined[joined.index(first)] = note
                joined.remove(second)
    return joined


def without_ruby(lines: Sequence[Line]) -> list[Line]:
    """Leave out the kana and emphasis dots that lie along the upper or right side of a line of larger type."""
    bases = [(line, line.span) for line in lines]

    def is_ruby(line: Line) -> bool:
        spans = {vertical: line.box.turned(vertical) for vertical in (False, True)}
        for base, base_span in bases:
            span = spans[base.vertical]
            is_beside = (
                base_span.y0 - 0.5 * base.size < span.y1 and span.y0 + span.y1 < 2 * base_span.y0 + base.size / 2
            )
            if is_beside and span.height <= _SMALL * base.size and span.overlap(base_span)[0] > 0:
                return True
        return False

    return [line for line in lines if not (_RUBY_TEXT.fullmatch(line.text) and is_ruby(line))]


def _across(line: Line) -> float:
    return line.span.centre[1]


def _interrupts(note: Line, line: Line) -> bool:
    """Return whether the note stands directly before or after the line, on the same axis."""
    is_aligned = note.vertical == line.vertical and abs(_across(note) - _across(line)) < 0.3 * line.size
    return is_aligned and note.size < 1.6 * line.size and note.span.overlap(line.span)[0] > -1.5 * line.size
