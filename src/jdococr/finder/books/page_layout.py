"""One printed page: bands of text and figures. A vertical page is set lying down, and then stood up."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from jdococr.finder.books import diagrams, lettering, notation, ornaments, pictures
from jdococr.finder.books.ink import Ink, blank, faded, fitted, frame, overlap, stamp, stroke, trimmed
from jdococr.finder.books.lettering import Hand
from jdococr.pages.figures import ARTIFACT, CHART, DECORATIVE, ILLUSTRATION, MUSIC, Mark

_Draw = Callable[[Hand, int, int], Ink]


@dataclass(frozen=True)
class _Kind:
    draw: _Draw
    name: str
    weight: float
    # Its width as a share of the room, and its width over its height.
    share: tuple[float, float] = (0.25, 1)
    aspect: tuple[float, float] = (0.55, 2)


_KINDS = (
    _Kind(pictures.vignette, ILLUSTRATION, 5, (0.18, 1), (0.5, 1.6)),
    _Kind(pictures.scene, ILLUSTRATION, 3),
    _Kind(pictures.photograph, ILLUSTRATION, 3.5),
    _Kind(diagrams.machine, ILLUSTRATION, 5, (0.1, 0.9), (0.2, 6)),
    _Kind(diagrams.schematic, ILLUSTRATION, 2.5, (0.2, 0.9), (0.35, 3)),
    _Kind(diagrams.atlas, ILLUSTRATION, 1.2, (0.4, 1)),
    _Kind(notation.chart, CHART, 2, (0.4, 1), (0.8, 2)),
    _Kind(notation.plot, CHART, 2, (0.4, 1), (0.7, 2.2)),
    _Kind(notation.music, MUSIC, 2, (0.65, 1), (0.6, 7)),
    _Kind(ornaments.band, DECORATIVE, 3, (0.6, 1), (3.5, 22)),
    _Kind(ornaments.tailpiece, DECORATIVE, 1.5, (0.12, 0.6), (0.8, 3)),
    _Kind(ornaments.device, DECORATIVE, 1.2, (0.25, 0.7), (0.7, 1.4)),
    _Kind(ornaments.fleuron, DECORATIVE, 1.5, (0.05, 0.14), (0.9, 1.6)),
    _Kind(ornaments.bookplate, DECORATIVE, 0.3, (0.3, 0.6), (0.7, 1.5)),
)
_TEXTS: dict[_Draw, float] = {
    lettering.prose: 14,
    lettering.display: 3,
    lettering.table: 2,
    lettering.formulas: 0.8,
    lettering.contents: 0.6,
    lettering.boxed: 0.7,
    lettering.masthead: 0.6,
}
_SMALLEST_PX = 16


class BookPage:
    def __init__(self, hand: Hand, width: int, height: int, figures: float) -> None:
        """`figures` is the chance that a band holds one."""
        self._hand, self._rng, self._figures = hand, hand.rng, figures
        self.marks: list[Mark] = []
        self.ink = blank(*((height, width) if hand.vertical else (width, height)))
        self._set()
        if hand.vertical:
            self.ink = np.ascontiguousarray(np.rot90(self.ink, -1))
            boxes = [mark.bbox for mark in self.marks]
            self.marks = [
                replace(mark, bbox=(width - y1, x0, width - y0, x1))
                for mark, (x0, y0, x1, y1) in zip(self.marks, boxes, strict=True)
            ]
        self._furnish()

    def _set(self) -> None:
        rng, hand, (height, width) = self._rng, self._hand, self.ink.shape
        left, top = (int(side * rng.uniform(0.06, 0.18)) for side in (width, height))
        right, bottom = (int(side * (1 - rng.uniform(0.05, 0.18))) for side in (width, height))
        if rng.random() < (0.45 if hand.vertical else 0.1):
            for inset in range(0, 5 * rng.randint(1, 2), 5):
                frame(self.ink[top - 14 : bottom + 14, left - 14 : right + 14], rng.randint(1, 4 - inset // 2), inset)
        if rng.random() < 0.04:
            return
        if rng.random() < 0.25:
            bottom = int(top + (bottom - top) * rng.uniform(0.25, 0.9))
        count = rng.choice([1, 1, 1, 1, 2, 2, 3] if hand.vertical else [1, 1, 1, 1, 2])
        pitch, ruled = (right - left + int(2 * hand.em)) // count, rng.random() < 0.5
        for x in range(left, left + count * pitch, pitch):
            self._column(x, top, pitch - int(2 * hand.em), bottom)
            if ruled and x > left:
                stroke(self.ink, [(x - hand.em, top), (x - hand.em, bottom)])

    def _column(self, x: int, y: int, width: int, bottom: int) -> None:
        rng, em = self._rng, self._hand.em
        while (room := bottom - y) > 2 * em:
            if rng.random() < self._figures:
                height = self._figure_band(x, y, width, room)
            else:
                height = min(room, int(rng.uniform(3 * em, 0.8 * len(self.ink))))
                self._text(rng.choices(list(_TEXTS), list(_TEXTS.values()))[0], x, y, width, height)
            y += height + int(em * rng.choice([0.2, 0.5, 1, 1, 2, 3]))

    def _text(self, draw: _Draw, x: int, y: int, width: int, height: int) -> None:
        rng, hand = self._rng, self._hand
        if min(width, height) < 1.5 * hand.em:
            return
        stamp(self.ink, draw(hand, width, height), x, y)
        if rng.random() < 0.15:  # what a detector might take for a figure
            self.marks.append(Mark((x, y, x + width * rng.uniform(0.4, 1), y + height), ARTIFACT))
        side = int(hand.em * hand.leading * rng.randint(2, 7))
        if draw is lettering.prose and hand.script == "latin" and side < min(height, width / 2):
            if rng.random() < 0.5 * self._figures and side > 3 * hand.em:
                self._put(ornaments.initial(hand, side, side), DECORATIVE, x, y)
            elif rng.random() < 0.15 and (letter := hand.stock.glyph("ACDEILMOPQST", rng)) is not None:
                self._put(fitted(letter, side, min(side, 4 * hand.em)), None, x, y)

    def _figure_band(self, x: int, y: int, width: int, room: int) -> int:
        """Returns its height. It holds one figure, several in a row, or one with text beside it."""
        rng, hand = self._rng, self._hand
        kind = rng.choices(_KINDS, [kind.weight for kind in _KINDS])[0]
        wide = width * rng.uniform(*kind.share)
        aspect = float(np.exp(rng.uniform(*np.log(kind.aspect))))
        if hand.vertical and kind.name == MUSIC:
            aspect = 1 / aspect
        size = int(wide), int(min(room, wide / aspect))
        if min(size) < _SMALLEST_PX:
            return 0
        pictorial = kind.name != DECORATIVE
        count = rng.choice([1, 1, 2, 3]) if pictorial else 1
        count = max(1, min(count, int(width // (wide + 2 * hand.em))))
        beside = count == 1 and pictorial and wide < 0.65 * width and rng.random() < 0.7
        height = 0
        for number in range(count):
            figure = kind.draw(hand, *(size[::-1] if hand.vertical else size))
            figure = trimmed(np.ascontiguousarray(np.rot90(figure)) if hand.vertical else figure)
            if len(figure) > size[1] or figure.shape[1] > size[0]:
                figure = fitted(figure, *size)
            if pictorial and rng.random() < 0.3:  # a fine line prints lighter than type
                figure = faded(figure, rng.uniform(0.5, 0.85))
            slack = width / count - figure.shape[1]
            left = x + number * width / count + slack * (rng.choice([0, 1, rng.random()]) if beside else 0.5)
            height = max(height, len(figure))
            if beside:
                stamp(self.ink, lettering.prose(hand, width, height), x, y)
            if min(figure.shape) >= _SMALLEST_PX / 2 and figure.max() > 80 and figure.mean() > 2:
                self._put(figure, kind.name, left, y)
        if beside and rng.random() < 0.4:  # a woodblock page is ruled into compartments
            for level in (y - 6, y + height + 6):
                stroke(self.ink, [(x, level), (x + width, level)], rng.randint(1, 2))
        if pictorial and not beside and rng.random() < 0.5:
            caption = hand.line(wide * rng.uniform(0.3, 1), 0.85)
            stamp(self.ink, caption, x + (width - caption.shape[1]) / 2, y + height + hand.em / 2)
            height += int(2 * hand.em)
        return height

    def _put(self, figure: Ink, kind: str | None, x: float, y: float) -> None:
        gap = int(self._hand.em * self._rng.uniform(0.15, 0.8))
        overlap(self.ink, np.pad(figure, gap), x - gap, y - gap)[0][:] = 0
        stamp(self.ink, figure, x, y)
        if kind:
            self.marks.append(Mark((x, y, x + figure.shape[1], y + len(figure)), kind))

    def _furnish(self) -> None:
        """The running head, and what owners have added."""
        rng, hand, (height, width) = self._rng, self._hand.level(), self.ink.shape
        if rng.random() < 0.6:
            head = hand.line(width * rng.uniform(0.1, 0.5), 0.9, "capitals" if hand.script == "latin" else None)
            stamp(self.ink, head, (width - head.shape[1]) / 2, height * 0.02)
            stamp(self.ink, hand.line(1.6 * hand.em, 0.9, "digits"), width * rng.choice([0.1, 0.85]), height * 0.02)
        if rng.random() < 0.3:  # a catchword or a signature
            word = hand.line(hand.em * rng.uniform(1, 3))
            stamp(self.ink, word, width * rng.uniform(0.45, 0.85), height * rng.uniform(0.93, 0.96))
        if rng.random() < 0.06:
            tab = 255 - np.rot90(hand.line(height * rng.uniform(0.05, 0.2), 1.2)) // 2
            stamp(self.ink, tab, rng.choice([0, width - tab.shape[1]]), rng.uniform(0, 0.8) * height)
        if self._figures and rng.random() < 0.2:
            side = max(30, width * rng.uniform(0.08, 0.32))
            seal = ornaments.seal(hand, int(side), int(side * rng.choice([1, 1, 0.7, 1.4])))
            x, y = rng.uniform(0, width - seal.shape[1]), rng.uniform(0, height - len(seal))
            boxes = (mark.bbox for mark in self.marks if mark.kind != ARTIFACT)
            if not any(x0 - side < x < x1 and y0 - 1.4 * side < y < y1 for x0, y0, x1, y1 in boxes):
                stamp(self.ink, seal, x, y)
                self.marks.append(Mark((x, y, x + seal.shape[1], y + len(seal)), DECORATIVE))
