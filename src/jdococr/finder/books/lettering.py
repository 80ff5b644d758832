"""Printed matter that is not a figure: prose, display lines, tables and formulas."""

import random
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from jdococr.finder.books.assets import Assets
from jdococr.finder.books.ink import Ink, blank, centre, fit, frame, overlap, stamp, stroke


@dataclass(frozen=True)
class BookStyle:
    """A book's typeface, script and text size, with the assets and the rng that its pages are drawn from."""

    assets: Assets
    rng: random.Random
    face: Path
    script: str
    em: float
    leading: float

    @property
    def vertical(self) -> bool:
        return self.script == "vertical"

    def horizontal(self) -> "BookStyle":
        return replace(self, script="horizontal") if self.vertical else self

    def line(self, length: float, scale: float = 1, script: str | None = None) -> Ink:
        return self.assets.line(self.face, script or self.script, max(4, self.em * scale), length, self.rng)

    def word(self, scale: float = 0.8, script: str | None = None) -> Ink:
        """Return a short word, upright as it appears in a figure."""
        word = self.line(self.em * scale * self.rng.randint(1, 5), scale, script)
        return np.rot90(word, -1) if self.vertical and not script else word


def prose(style: BookStyle, width: int, height: int) -> Ink:
    rng, ink = style.rng, blank(width, height)
    verse, ruled = rng.random() < 0.25, style.vertical and rng.random() < 0.12
    ruby, indent = style.vertical and rng.random() < 0.3, 0.0
    for y in np.arange(0, height - 1.2 * style.em, style.em * style.leading):
        ends = verse or rng.random() < 0.12
        stamp(ink, style.line((width - indent) * (rng.uniform(0.3, 0.95) if ends else 1)), indent, y - style.em / 5)
        indent = style.em * rng.choice([0, 1, 1, 2]) if ends else 0
        for _ in range(rng.randint(0, 6) * ruby):
            stamp(ink, style.line(style.em * 2, 0.45), rng.uniform(0, width), y - style.em / 2)
        if ruled:
            stroke(ink, [(0, y - style.em / 4), (width, y - style.em / 4)])
    return ink


def display(style: BookStyle, width: int, height: int) -> Ink:
    """Draw large, short, centred lines, as in headings and title pages."""
    rng, ink, y = style.rng, blank(width, height), 0.0
    while True:
        scale = rng.choice([0.9, 1, 1.3, 1.6, 2, 2.5, rng.uniform(2, 5)])
        if y + 1.3 * scale * style.em > height:
            return ink
        script = "capitals" if style.script == "latin" and rng.random() < 0.6 else None
        line = style.line(width * rng.uniform(0.2, 1), scale, script)
        if rng.random() < 0.05:
            line = 255 - line
        elif rng.random() < 0.08:
            frame(line := line.copy(), rng.randint(1, 3))
        stamp(ink, line, (width - line.shape[1]) * (rng.random() if style.vertical else 0.5), y)
        y += len(line) * rng.uniform(0.9, 1.6)
        if rng.random() < 0.15:
            half = width * rng.choice([0.05, 0.1, 0.25, 0.5])
            stroke(ink, [(width / 2 - half, y), (width / 2 + half, y)], rng.randint(1, 3))
            y += style.em


def table(style: BookStyle, width: int, height: int) -> Ink:
    rng, ink = style.rng, blank(width, height)
    shares = np.cumsum([0, *(rng.uniform(1, 3) for _ in range(rng.randint(2, 9)))])
    xs, pitch = shares / shares[-1] * (width - 1), style.em * rng.uniform(1.4, 3.5)
    ys = np.linspace(0, height - 1, max(2, int(height / pitch)) + 1)
    row_rules, column_rules, fill_rate = rng.random() < 0.7, rng.random() < 0.8, rng.uniform(0.4, 1)
    if rng.random() < 0.25:
        ink[: int(ys[1])] = rng.randint(30, 110)
    for left, right in pairwise(xs):
        script = "digits" if rng.random() < 0.4 else None
        for top, bottom in pairwise(ys):
            if rng.random() < fill_rate:
                cell = style.line((right - left - 6) * rng.uniform(0.3, 1), 0.85, script)
                stamp(ink, cell, left + 3, (top + bottom - len(cell)) / 2)
    for y in ys if row_rules else ys[[0, 1, -1]]:
        stroke(ink, [(0, y), (width, y)])
    for x in xs if column_rules else ():
        stroke(ink, [(x, 0), (x, height)])
    if column_rules:
        frame(ink, rng.randint(1, 3))
    return ink


def formulas(style: BookStyle, width: int, height: int) -> Ink:
    rng, ink, em = style.rng, blank(width, height), style.em
    style = replace(style, face=style.assets.japanese[0] if rng.random() < 0.5 else style.face)
    for y in np.arange(1.4 * em, height - em, em * rng.uniform(2.8, 4)):
        x = width * rng.uniform(0.05, 0.4)
        while x < width * 0.8 and rng.random() < 0.85:
            length = em * rng.uniform(1, 6)
            if (roll := rng.random()) < 0.4:
                stroke(ink, [(x, y), (x + length, y)])
                for top in (y - 1.4 * em, y - 0.1 * em):
                    stamp(ink, style.line(length, 1, "signs"), x, top)
            elif roll < 0.6 and (sign := style.assets.glyph("∑∫√({}", rng)) is not None:
                stamp(ink, sign := fit(sign, 2 * em, 2.4 * em), x, y - len(sign) / 2)
                length = sign.shape[1]
            else:
                stamp(ink, style.line(length, 1, "signs"), x, y - 0.75 * em)
            x += length + em / 2
    return ink


def contents(style: BookStyle, width: int, height: int) -> Ink:
    rng, ink = style.rng, blank(width, height)
    for y in np.arange(0, height - 1.5 * style.em, style.em * style.leading * rng.uniform(1, 1.6)):
        stamp(ink, line := style.line(width * rng.uniform(0.15, 0.6)), 0, y)
        ink[int(y + style.em * 0.8) :, line.shape[1] : int(width - 2 * style.em) : max(3, int(style.em / 2))][:2] = 255
        stamp(ink, style.line(1.5 * style.em, 1, "digits"), width - 1.5 * style.em, y)
    return ink


def boxed(style: BookStyle, width: int, height: int) -> Ink:
    ink = blank(width, height) + np.uint8(style.rng.choice([0, 0, 25, 50]))
    centre(ink, style.rng.choice([prose, prose, display])(style, max(4, width - 20), max(4, height - 20)))
    frame(ink, style.rng.randint(1, 4))
    return ink


def masthead(style: BookStyle, width: int, height: int) -> Ink:
    """Draw prose with a few large characters beside it, in a box or on a grey bar."""
    rng, ink = style.rng, prose(style, width, height)
    scale = min(rng.uniform(1.5, 7), height / style.em / 1.6)
    title = style.line(min(width, style.em * scale * rng.randint(2, 6)), scale)
    if rng.random() < 0.5:
        title = np.pad(title, ((0, 0), (len(title),) * 2), constant_values=rng.randint(90, 220))
    frame(title, rng.randint(1, 3))
    np.copyto(*overlap(ink, title, rng.uniform(0, max(0, width - title.shape[1])), 0))
    return ink


def annotate(ink: Ink, style: BookStyle, words: int, script: str | None = None) -> None:
    for _ in range(words):
        word = style.word(style.rng.uniform(0.55, 0.9), script)
        x, y = (style.rng.uniform(0, max(0, a - b)) for a, b in zip(ink.shape[::-1], word.shape[::-1], strict=True))
        stamp(ink, word, x, y)
