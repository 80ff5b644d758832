"""One printed page, made of bands of text and figures. A vertical page is laid out sideways and then rotated."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from jdococr.finder.books import diagrams, lettering, notation, ornaments, pictures
from jdococr.finder.books.ink import Ink, blank, fade, fit, frame, overlap, stamp, stroke, trim
from jdococr.finder.books.lettering import BookStyle
from jdococr.pages.figures import ARTIFACT, CHART, DECORATIVE, ILLUSTRATION, MUSIC, Mark

_Draw = Callable[[BookStyle, int, int], Ink]


@dataclass(frozen=True)
class _FigureKind:
    draw: _Draw
    name: str
    weight: float
    # These are the ranges of its width as a share of the column, and of its width divided by its height.
    share: tuple[float, float] = (0.25, 1)
    aspect: tuple[float, float] = (0.55, 2)


_FIGURE_KINDS = (
    _FigureKind(pictures.vignette, ILLUSTRATION, 5, (0.18, 1), (0.5, 1.6)),
    _FigureKind(pictures.scene, ILLUSTRATION, 3),
    _FigureKind(pictures.photograph, ILLUSTRATION, 3.5),
    _FigureKind(diagrams.machine, ILLUSTRATION, 5, (0.1, 0.9), (0.2, 6)),
    _FigureKind(diagrams.schematic, ILLUSTRATION, 2.5, (0.2, 0.9), (0.35, 3)),
    _FigureKind(diagrams.contour_map, ILLUSTRATION, 1.2, (0.4, 1)),
    _FigureKind(notation.chart, CHART, 2, (0.4, 1), (0.8, 2)),
    _FigureKind(notation.plot, CHART, 2, (0.4, 1), (0.7, 2.2)),
    _FigureKind(notation.music, MUSIC, 2, (0.65, 1), (0.6, 7)),
    _FigureKind(ornaments.band, DECORATIVE, 3, (0.6, 1), (3.5, 22)),
    _FigureKind(ornaments.tailpiece, DECORATIVE, 1.5, (0.12, 0.6), (0.8, 3)),
    _FigureKind(ornaments.device, DECORATIVE, 1.2, (0.25, 0.7), (0.7, 1.4)),
    _FigureKind(ornaments.fleuron, DECORATIVE, 1.5, (0.05, 0.14), (0.9, 1.6)),
    _FigureKind(ornaments.bookplate, DECORATIVE, 0.3, (0.3, 0.6), (0.7, 1.5)),
)
_TEXT_WEIGHTS: dict[_Draw, float] = {
    lettering.prose: 14,
    lettering.display: 3,
    lettering.table: 2,
    lettering.formulas: 0.8,
    lettering.contents: 0.6,
    lettering.boxed: 0.7,
    lettering.masthead: 0.6,
}
_MIN_FIGURE_PX = 16


class BookPage:
    def __init__(self, style: BookStyle, width: int, height: int, figure_rate: float) -> None:
        """`figure_rate` is the probability that a band holds a figure."""
        self._style, self._rng, self._figure_rate = style, style.rng, figure_rate
        self.marks: list[Mark] = []
        self.ink = blank(*((height, width) if style.vertical else (width, height)))
        self._lay_out()
        if style.vertical:
            self.ink = np.ascontiguousarray(np.rot90(self.ink, -1))
            for index, mark in enumerate(self.marks):
                x0, y0, x1, y1 = mark.bbox
                self.marks[index] = replace(mark, bbox=(width - y1, x0, width - y0, x1))
        self._add_furniture()

    def _lay_out(self) -> None:
        rng, style, (height, width) = self._rng, self._style, self.ink.shape
        left, top = (int(side * rng.uniform(0.06, 0.18)) for side in (width, height))
        right, bottom = (int(side * (1 - rng.uniform(0.05, 0.18))) for side in (width, height))
        if rng.random() < (0.45 if style.vertical else 0.1):
            for inset in range(0, 5 * rng.randint(1, 2), 5):
                frame(self.ink[top - 14 : bottom + 14, left - 14 : right + 14], rng.randint(1, 4 - inset // 2), inset)
        if rng.random() < 0.04:
            return
        if rng.random() < 0.25:
            bottom = int(top + (bottom - top) * rng.uniform(0.25, 0.9))
        count = rng.choice([1, 1, 1, 1, 2, 2, 3] if style.vertical else [1, 1, 1, 1, 2])
        pitch, ruled = (right - left + int(2 * style.em)) // count, rng.random() < 0.5
        for x in range(left, left + count * pitch, pitch):
            self._column(x, top, pitch - int(2 * style.em), bottom)
            if ruled and x > left:
                stroke(self.ink, [(x - style.em, top), (x - style.em, bottom)])

    def _column(self, x: int, y: int, width: int, bottom: int) -> None:
        rng, em = self._rng, self._style.em
        while (max_height := bottom - y) > 2 * em:
            if rng.random() < self._figure_rate:
                height = self._figure_band(x, y, width, max_height)
            else:
                height = min(max_height, int(rng.uniform(3 * em, 0.8 * len(self.ink))))
                self._text(rng.choices(list(_TEXT_WEIGHTS), list(_TEXT_WEIGHTS.values()))[0], x, y, width, height)
            y += height + int(em * rng.choice([0.2, 0.5, 1, 1, 2, 3]))

    def _text(self, draw: _Draw, x: int, y: int, width: int, height: int) -> None:
        rng, style = self._rng, self._style
        if min(width, height) < 1.5 * style.em:
            return
        stamp(self.ink, draw(style, width, height), x, y)
        if rng.random() < 0.15:  # This is a hard negative: text that a detector might take for a figure.
            self.marks.append(Mark((x, y, x + width * rng.uniform(0.4, 1), y + height), ARTIFACT))
        side = int(style.em * style.leading * rng.randint(2, 7))
        if draw is lettering.prose and style.script == "latin" and side < min(height, width / 2):
            if rng.random() < 0.5 * self._figure_rate and side > 3 * style.em:
                self._paste(ornaments.initial(style, side, side), DECORATIVE, x, y)
            elif rng.random() < 0.15 and (letter := style.assets.glyph("ACDEILMOPQST", rng)) is not None:
                self._paste(fit(letter, side, min(side, 4 * style.em)), None, x, y)

    def _figure_band(self, x: int, y: int, width: int, max_height: int) -> int:
        """Draw one figure, a row of figures, or a figure with text beside it. Return the band's height."""
        rng, style = self._rng, self._style
        kind = rng.choices(_FIGURE_KINDS, [kind.weight for kind in _FIGURE_KINDS])[0]
        figure_width = width * rng.uniform(*kind.share)
        aspect = float(np.exp(rng.uniform(*np.log(kind.aspect))))
        if style.vertical and kind.name == MUSIC:
            aspect = 1 / aspect
        size = int(figure_width), int(min(max_height, figure_width / aspect))
        if min(size) < _MIN_FIGURE_PX:
            return 0
        pictorial = kind.name != DECORATIVE
        count = rng.choice([1, 1, 2, 3]) if pictorial else 1
        count = max(1, min(count, int(width // (figure_width + 2 * style.em))))
        beside = count == 1 and pictorial and figure_width < 0.65 * width and rng.random() < 0.7
        height = 0
        for number in range(count):
            figure = kind.draw(style, *(size[::-1] if style.vertical else size))
            figure = trim(np.ascontiguousarray(np.rot90(figure)) if style.vertical else figure)
            if len(figure) > size[1] or figure.shape[1] > size[0]:
                figure = fit(figure, *size)
            if pictorial and rng.random() < 0.3:  # A fine line prints lighter than text.
                figure = fade(figure, rng.uniform(0.5, 0.85))
            slack = width / count - figure.shape[1]
            left = x + number * width / count + slack * (rng.choice([0, 1, rng.random()]) if beside else 0.5)
            height = max(height, len(figure))
            if beside:
                stamp(self.ink, lettering.prose(style, width, height), x, y)
            if min(figure.shape) >= _MIN_FIGURE_PX / 2 and figure.max() > 80 and figure.mean() > 2:
                self._paste(figure, kind.name, left, y)
        if beside and rng.random() < 0.4:  # Rules divide a woodblock page into compartments.
            for rule_y in (y - 6, y + height + 6):
                stroke(self.ink, [(x, rule_y), (x + width, rule_y)], rng.randint(1, 2))
        if pictorial and not beside and rng.random() < 0.5:
            caption = style.line(figure_width * rng.uniform(0.3, 1), 0.85)
            stamp(self.ink, caption, x + (width - caption.shape[1]) / 2, y + height + style.em / 2)
            height += int(2 * style.em)
        return height

    def _paste(self, figure: Ink, kind: str | None, x: float, y: float) -> None:
        gap = int(self._style.em * self._rng.uniform(0.15, 0.8))
        overlap(self.ink, np.pad(figure, gap), x - gap, y - gap)[0][:] = 0
        stamp(self.ink, figure, x, y)
        if kind:
            self.marks.append(Mark((x, y, x + figure.shape[1], y + len(figure)), kind))

    def _add_furniture(self) -> None:
        """Add the running head, a catchword, a thumb tab and an owner's seal, each at random."""
        rng, style, (height, width) = self._rng, self._style.horizontal(), self.ink.shape
        if rng.random() < 0.6:
            head = style.line(width * rng.uniform(0.1, 0.5), 0.9, "capitals" if style.script == "latin" else None)
            stamp(self.ink, head, (width - head.shape[1]) / 2, height * 0.02)
            stamp(self.ink, style.line(1.6 * style.em, 0.9, "digits"), width * rng.choice([0.1, 0.85]), height * 0.02)
        if rng.random() < 0.3:  # This is a catchword or a signature mark.
            word = style.line(style.em * rng.uniform(1, 3))
            stamp(self.ink, word, width * rng.uniform(0.45, 0.85), height * rng.uniform(0.93, 0.96))
        if rng.random() < 0.06:
            tab = 255 - np.rot90(style.line(height * rng.uniform(0.05, 0.2), 1.2)) // 2
            stamp(self.ink, tab, rng.choice([0, width - tab.shape[1]]), rng.uniform(0, 0.8) * height)
        if self._figure_rate and rng.random() < 0.2:
            side = max(30, width * rng.uniform(0.08, 0.32))
            seal = ornaments.seal(style, int(side), int(side * rng.choice([1, 1, 0.7, 1.4])))
            x, y = rng.uniform(0, width - seal.shape[1]), rng.uniform(0, height - len(seal))
            boxes = (mark.bbox for mark in self.marks if mark.kind != ARTIFACT)
            if not any(x0 - side < x < x1 and y0 - 1.4 * side < y < y1 for x0, y0, x1, y1 in boxes):
                stamp(self.ink, seal, x, y)
                self.marks.append(Mark((x, y, x + seal.shape[1], y + len(seal)), DECORATIVE))
