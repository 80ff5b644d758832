"""The detector's training data: square patches of made-up pages, and what it should say of each cell."""

import math
import random
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import cv2
import numpy as np

from jdococr.finder.books.ink import Ink, blank, resize, stamp
from jdococr.reader import lines
from jdococr.train_reader.clutter import add_dirt, border, picture
from jdococr.train_reader.galleys import GALLEY_BAND, GALLEY_EM, Galley
from jdococr.train_reader.wear import scanned

PATCH_PX = 256
# A patch is cut from the middle of a larger sheet, so that its text runs over its edges.
_SHEET_PX = 320
# A wider gap, in ems, parts a line in two.
_MAX_GAP = 1.5


@dataclass
class _Block:
    """A part of a sheet whose lines run along x. A vertical block is transposed when it is put on the sheet."""

    ink: Ink
    galley: Galley
    rng: random.Random
    # Each line is x0, y, x1, y and its em, and each rule is x0, y0, x1, y1.
    lines: list[tuple[float, ...]] = field(default_factory=list)
    rules: list[tuple[float, ...]] = field(default_factory=list)

    def line(self, x: float, y: float, length: float, em: float, spacing: float = 0) -> np.ndarray:
        """Set type along the line y, with `spacing` ems after each character, and return the characters' spans."""
        galley, scale = self.galley, em / GALLEY_EM
        first = self.rng.randrange(max(1, len(galley.spans) - int(max(0, length) / em) - 2))
        source = galley.spans[first:]
        spans = (source - source[0, 0]) * scale + x + (np.arange(len(source)) * spacing * em)[:, None]
        if not (count := int((spans[:, 1] <= x + length + 1).sum())):
            return spans[:0]
        spans = spans[:count]
        # A full line is stretched a little, so that the lines of a tier end level.
        stretch = length / (spans[-1, 1] - x) if spans[-1, 1] - x > 0.88 * length and not spacing else 1
        spans = x + (spans - x) * stretch
        for start, end in [(n, n) for n in range(count)] if spacing else [(0, count - 1)]:
            self._copy(source[start, 0], source[end, 1], spans[start, 0], y, scale, stretch)
        for part in np.split(spans, np.flatnonzero(spans[1:, 0] - spans[:-1, 1] > _MAX_GAP * em) + 1):
            self.lines.append((part[0, 0], y, part[-1, 1], y, em))
        return spans

    def annotate(self, spans: np.ndarray, y: float, em: float, kind: str, share: float) -> None:
        """Put ruby or emphasis marks beside a line. They are not lines of the page."""
        rng, side = self.rng, 1 if self.galley.vertical else -1
        y, size, pen, on = y + side * em * rng.uniform(0.74, 0.84), em * rng.uniform(0.42, 0.55), -math.inf, False
        for start, end in spans:
            on = rng.random() < (0.55 + 0.4 * share if on else 0.6 * share)
            if on and kind == "ruby" and self.galley.kana:
                count = rng.randint(1, 3)
                pen = max(pen, (start + end - count * size) / 2)
                for row in rng.choices(self.galley.kana, k=count if pen < end else 0):
                    self._copy(self.galley.spans[row, 0], self.galley.spans[row, 1], pen, y, size / GALLEY_EM)
                    pen += size
            elif on and kind in ("dots", "rings"):
                centre, radius = (round(2 * (start + end)), round(4 * y)), round(em * (0.45 if kind == "dots" else 0.9))
                cv2.circle(self.ink, centre, radius, 255, -1 if kind == "dots" else 1, cv2.LINE_AA, 2)
            elif on and kind == "strokes":
                middle, reach = (start + end) / 2, em / 9
                top, bottom = ((round(middle + sign * reach), round(y + sign * reach)) for sign in (-1, 1))
                cv2.line(self.ink, top, bottom, 255, 1 + (em > 14), cv2.LINE_AA)

    def rule(self, x0: float, y0: float, x1: float, y1: float) -> None:
        rng, ends = self.rng, ((round(x0), round(y0)), (round(x1), round(y1)))
        tone, width = rng.choice([(255, 1), (255, 1), (255, 2), (rng.randint(100, 200), 1), (rng.randint(45, 110), 1)])
        cv2.line(self.ink, *ends, tone, width)
        for _ in range(rng.choice([0, 0, 0, 3, 12, round((x1 - x0 + y1 - y0) / 9)])):  # A worn rule has breaks.
            share = rng.random()
            cv2.circle(self.ink, (round(x0 + share * (x1 - x0)), round(y0 + share * (y1 - y0))), 1, 0, -1)
        self.rules.append((*ends[0], *ends[1]))

    def _copy(self, start: float, end: float, x: float, y: float, scale: float, stretch: float = 1) -> None:
        piece = self.galley.ink[:, int(start) : int(end) + 1]
        if piece.size:
            piece = resize(piece, round(piece.shape[1] * scale * stretch), round(GALLEY_BAND * scale))
            stamp(self.ink, piece, round(x), round(y - len(piece) / 2))


def _prose(block: _Block, em: float) -> None:
    rng, (height, width), tracking = block.rng, block.ink.shape, max(0, block.galley.tracking)
    marks, share = rng.choice([""] * 6 + ["ruby"] * 4 + ["dots", "rings", "strokes"]), rng.choice([0.15, 0.5, 1])
    # Old newspapers and tables of contents are set almost solid.
    gap = rng.uniform(0 if block.galley.old else 0.1, 0.4) if rng.random() < 0.45 else rng.uniform(0.4, 1.4)
    gap = max(gap, 0.48 * bool(marks))
    pitch = em * (1 + max(gap, tracking + (0 if block.galley.old else 0.15)))
    short_share, ruled, indent = rng.choice([0.1, 0.2, 0.5, 1]), rng.random() < 0.08, 0.0
    labelled_share, starts, jitter = rng.choice([0, 0, 0.8]), True, rng.choice([0.05, 0.4])
    for y in np.arange(em * rng.uniform(0.55, 1), height - em / 2, pitch):
        is_short = rng.random() < short_share
        x = indent * em + (rng.uniform(0, jitter) * em if gap < tracking + 0.15 else 0)
        if starts and rng.random() < labelled_share:  # A clause has its number, and then a space.
            x = block.line(x, y, 1.3 * em, em)[:, 1].max(initial=x) + em * rng.uniform(0.5, 1.3)
        length, starts = (width - x) * (rng.random() if is_short else 1), is_short
        if is_short and rng.random() < 0.2:  # A paragraph may end with a single character.
            length = min(length, 1.3 * em)
        spans = block.line(x, y, length, em, rng.uniform(0.3, 2.5) if is_short and rng.random() < 0.1 else 0)
        block.annotate(spans, y, em, marks, share)
        if is_short and len(spans) and (roll := rng.random()) < 0.3:
            x = spans[-1, 1] + em * rng.uniform(0.3, 4)
            if roll < 0.08 and em > 15:  # A note is set in two small lines inside the line.
                for side in (-1, 1):
                    block.line(x, y + side * 0.3 * em, min(width - x, 5 * em), 0.55 * em)
            else:
                block.line(x + em, y, (width - x - em) * rng.random(), em * rng.choice([1, 1, 0.8]))
        if ruled and gap > 0.4 and not marks:
            block.rule(0, y + pitch / 2, width, y + pitch / 2)
        indent = rng.choice([0, 1, 1, 2, 4]) if is_short else indent * (short_share > 0.3)


def _table(block: _Block, em: float) -> None:
    rng, (height, width) = block.rng, block.ink.shape
    xs, ys = [1.0], [1.0]
    for edges, side, sizes in ((xs, width, (1.7, 10)), (ys, height, (1.3, rng.choice([1.8, 2.5, 4])))):
        while (edge := edges[-1] + em * rng.uniform(*sizes)) < side - 1:
            edges.append(edge)
    if rng.random() < 0.2 and len(ys) > 1:
        block.ink[: round(ys[1])] = rng.randint(25, 90)
    for left, right in pairwise(xs):
        spacing, room = rng.choice([0, 0, 0, rng.uniform(0.3, 3)]), right - left - 0.5 * em
        for top, bottom in pairwise(ys):
            rows = rng.randint(1, max(1, int((bottom - top) / (1.2 * em)))) if rng.random() < 0.85 else 0
            for row in range(rows):
                length, y = room * rng.uniform(0.3, 1), (top + bottom) / 2 + (row - (rows - 1) / 2) * 1.15 * em
                block.line(left + 0.25 * em + (room - length) * rng.choice([0, 0.5, 1]), y, length, em, spacing)
    for y in ys if rng.random() < 0.8 else ys[:2]:
        block.rule(xs[0], y, xs[-1], y)
    for x in xs if rng.random() < 0.8 else ():
        block.rule(x, ys[0], x, ys[-1])


def _display(block: _Block, em: float) -> None:
    """Set headlines, running heads or page numbers, with room around them."""
    rng, (height, width), y = block.rng, block.ink.shape, 0.0
    while (size := min(46, em * rng.choice([0.8, 1, 1, 1.3, 1.7, 2.2, 3]))) + y < height:
        length = rng.choice([size * rng.uniform(0.6, 3), width * rng.uniform(0.4, 1), width])
        spacing = rng.choice([0, 0, rng.uniform(0.2, 3)])
        block.line(max(0, width - length) * rng.random(), y + size / 2 + 1, min(length, width), size, spacing)
        y += size * rng.uniform(1.25, 4)


class _Sheet:
    def __init__(self, galleys: list[Galley], rng: random.Random) -> None:
        self.galleys, self.rng, self.ink = galleys, rng, blank(_SHEET_PX, _SHEET_PX)
        self.galley = rng.choice(galleys)
        self.em = math.exp(rng.triangular(math.log(7), math.log(36), math.log(13.5)))
        self.lines: list[tuple[float, ...]] = []
        self.rules: list[tuple[float, ...]] = []

    def fill(self, x0: int, y0: int, x1: int, y1: int, depth: int = 0) -> None:
        rng, em = self.rng, self.em
        if min(x1 - x0, y1 - y0) < 6:
            return
        if rng.random() > (0.9, 0.45, 0.25, 0)[depth]:
            self._add_block(x0, y0, x1, y1)
            return
        across, ruled = rng.random() < (0.6 if self.galley.vertical else 0.45), rng.random() < 0.6
        cut = round(rng.uniform(y0, y1) if across else rng.uniform(x0, x1))
        half = max(2, round(em * (rng.triangular(0.12, 1, 0.25) if ruled else rng.uniform(0.5, 1.6))))
        self.fill(x0, y0, *((x1, cut - half) if across else (cut - half, y1)), depth + 1)
        self.fill(*((x0, cut + half) if across else (cut + half, y0)), x1, y1, depth + 1)
        if ruled:
            ends = (x0, cut, x1, cut) if across else (cut, y0, cut, y1)
            _Block(self.ink, self.galley, rng, rules=self.rules).rule(*ends)
            if half > 5 and rng.random() < 0.4:  # A frame is often a thin rule beside a thick one.
                shift = rng.choice([-3, 3])
                x0, y0, x1, y1 = np.add(ends, [0, shift] * 2 if across else [shift, 0] * 2).tolist()
                cv2.line(self.ink, (x0, y0), (x1, y1), 255, rng.randint(1, 4))

    def _add_block(self, x0: int, y0: int, x1: int, y1: int) -> None:
        rng = self.rng
        kind: Any = rng.choices([_prose, _table, _display, picture, border, None], [52, 12, 16, 10, 5, 5])[0]
        galley = self.galley if rng.random() < (0.75 if kind is _prose else 0.3) else rng.choice(self.galleys)
        width, height = (y1 - y0, x1 - x0) if galley.vertical else (x1 - x0, y1 - y0)
        block, is_reversed = _Block(blank(width, height), galley, rng), False
        if kind in (picture, border):
            block.ink = kind(width, height, rng)
        elif kind:
            kind(block, max(7, self.em * rng.choice([1, 1, 1, rng.uniform(0.7, 1.3)])))
            if is_reversed := rng.random() < (0.25 if kind is _display else 0.05):
                block.ink, block.rules = cv2.convertScaleAbs(255 - block.ink, alpha=rng.uniform(0.35, 1)), []
            elif rng.random() < 0.1:
                tint = picture(width, height, rng) // 5 if rng.random() < 0.4 else np.uint8(rng.randint(20, 90))
                block.ink = np.maximum(block.ink, tint)
        stamp(self.ink, block.ink.T if galley.vertical else block.ink, x0, y0)
        order = [1, 0, 3, 2] if galley.vertical else [0, 1, 2, 3]
        corner = np.array([x0, y0, x0, y0])
        self.lines += [(*(np.take(line, order) + corner), line[4], is_reversed) for line in block.lines]
        self.rules += [tuple(np.take(rule, order) + corner) for rule in block.rules]

    def add_seal(self) -> None:
        """Stamp a library's seal over the page. Its characters are not the page's text."""
        rng, side = self.rng, self.rng.randint(50, 130)
        seal = _Block(blank(side, side), rng.choice(self.galleys), rng)
        rows = rng.randint(2, 3)
        for row in range(rows):
            seal.line(4, side * (row + 0.5) / rows, side - 8, 0.85 * side / rows)
        cv2.rectangle(seal.ink, (1, 1), (side - 2, side - 2), 255, rng.randint(1, 3))
        stamp(self.ink, cv2.convertScaleAbs(seal.ink, alpha=rng.uniform(0.25, 0.55)), *rng.choices(range(250), k=2))


def generated_patch(galleys: list[Galley], rng: random.Random) -> tuple[np.ndarray, np.ndarray]:
    """Return grey pixels and the detector's targets. Some patches lie on their side or upside down."""
    sheet = _Sheet(galleys, rng)
    sheet.fill(0, 0, _SHEET_PX, _SHEET_PX)
    if rng.random() < 0.06:
        sheet.add_seal()
    add_dirt(sheet.ink, rng)
    angle = rng.gauss(0, rng.choice([0.3, 1, 2.5])) + (90 * rng.randint(1, 3) if rng.random() < 0.1 else 0)
    matrix = cv2.getRotationMatrix2D((_SHEET_PX / 2, _SHEET_PX / 2), angle, 1)
    matrix[:, 2] -= (_SHEET_PX - PATCH_PX) / 2
    ink = cv2.warpAffine(sheet.ink, matrix, (PATCH_PX, PATCH_PX), flags=rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC]))
    cover = (ink.astype(np.float32) / 255) ** rng.uniform(0.6, 1.3)
    targets = np.zeros((lines.CHANNELS, *(PATCH_PX // lines.CELL_PX,) * 2), np.float32)
    for *ends, em, is_reversed in sheet.lines:
        _mark_line(targets, np.reshape(ends, (2, 2)) @ matrix[:, :2].T + matrix[:, 2], em, is_reversed)
    for rule in sheet.rules:
        start, end = (np.reshape(rule, (2, 2)) @ matrix[:, :2].T + matrix[:, 2] + 0.5) / lines.CELL_PX - 0.5
        channel = lines.ROW_RULE if abs(end - start).argmax() == 0 else lines.COLUMN_RULE
        cv2.line(targets[channel], np.round(16 * start).astype(int), np.round(16 * end).astype(int), 1, 1, 8, 4)
    return scanned(cover, 32, 0.9, rng), targets


def _mark_line(targets: np.ndarray, ends: np.ndarray, em: float, is_reversed: float) -> None:
    """Mark the cells along the middle of a line."""
    vertical = abs(ends[1] - ends[0]).argmax() == 1
    view, ends = (targets.transpose(0, 2, 1), ends[:, ::-1]) if vertical else (targets, ends)
    (x0, y0), (x1, y1) = sorted(ends.tolist())
    reach, inset = max(0.26 * em, 2.1), min(0.12 * em, (x1 - x0) / 2 - 2.1)
    centres = (np.arange(len(view[0]), dtype=np.float32) + 0.5) * lines.CELL_PX
    left, right = np.searchsorted(centres, [x0 + inset, x1 - inset])
    top, bottom = np.searchsorted(centres, [min(y0, y1) - reach, max(y0, y1) + reach])
    offsets = y0 + (centres[left:right] - x0) * (y1 - y0) / max(x1 - x0, 1) - centres[top:bottom, None]
    inside, part = abs(offsets) < reach, view[:, top:bottom, left:right]
    part[lines.OFFSET][inside] = offsets[inside] * (lines.OFFSET_SCALE / em)
    size = math.log(em / lines.UNIT_EM_PX)
    for channel, value in ((lines.LINE, 1), (lines.VERTICAL, vertical), (lines.SIZE, size)):
        part[channel][inside] = value
    part[lines.REVERSED][inside] = is_reversed
