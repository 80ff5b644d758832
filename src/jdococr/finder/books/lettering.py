"""What is printed and is no figure: text, display lines, tables and formulas."""

import random
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from jdococr.finder.books.assets import Assets
from jdococr.finder.books.ink import Ink, blank, centre, fitted, frame, overlap, stamp, stroke


@dataclass(frozen=True)
class Hand:
    """A book's type."""

    stock: Assets
    rng: random.Random
    face: Path
    script: str
    em: float
    leading: float

    @property
    def vertical(self) -> bool:
        return self.script == "vertical"

    def level(self) -> "Hand":
        return replace(self, script="horizontal") if self.vertical else self

    def line(self, length: float, scale: float = 1, script: str | None = None) -> Ink:
        return self.stock.line(self.face, script or self.script, max(4, self.em * scale), length, self.rng)

    def word(self, scale: float = 0.8, script: str | None = None) -> Ink:
        """Upright, as it stands in a figure."""
        word = self.line(self.em * scale * self.rng.randint(1, 5), scale, script)
        return np.rot90(word, -1) if self.vertical and not script else word


def prose(hand: Hand, width: int, height: int) -> Ink:
    rng, ink = hand.rng, blank(width, height)
    verse, ruled = rng.random() < 0.25, hand.vertical and rng.random() < 0.12
    ruby, indent = hand.vertical and rng.random() < 0.3, 0.0
    for y in np.arange(0, height - 1.2 * hand.em, hand.em * hand.leading):
        ends = verse or rng.random() < 0.12
        stamp(ink, hand.line((width - indent) * (rng.uniform(0.3, 0.95) if ends else 1)), indent, y - hand.em / 5)
        indent = hand.em * rng.choice([0, 1, 1, 2]) if ends else 0
        for _ in range(rng.randint(0, 6) * ruby):
            stamp(ink, hand.line(hand.em * 2, 0.45), rng.uniform(0, width), y - hand.em / 2)
        if ruled:
            stroke(ink, [(0, y - hand.em / 4), (width, y - hand.em / 4)])
    return ink


def display(hand: Hand, width: int, height: int) -> Ink:
    """Headings and title pages: large, short and centred."""
    rng, ink, y = hand.rng, blank(width, height), 0.0
    while True:
        scale = rng.choice([0.9, 1, 1.3, 1.6, 2, 2.5, rng.uniform(2, 5)])
        if y + 1.3 * scale * hand.em > height:
            return ink
        script = "capitals" if hand.script == "latin" and rng.random() < 0.6 else None
        line = hand.line(width * rng.uniform(0.2, 1), scale, script)
        if rng.random() < 0.05:
            line = 255 - line
        elif rng.random() < 0.08:
            frame(line := line.copy(), rng.randint(1, 3))
        stamp(ink, line, (width - line.shape[1]) * (rng.random() if hand.vertical else 0.5), y)
        y += len(line) * rng.uniform(0.9, 1.6)
        if rng.random() < 0.15:
            half = width * rng.choice([0.05, 0.1, 0.25, 0.5])
            stroke(ink, [(width / 2 - half, y), (width / 2 + half, y)], rng.randint(1, 3))
            y += hand.em


def table(hand: Hand, width: int, height: int) -> Ink:
    rng, ink = hand.rng, blank(width, height)
    shares = np.cumsum([0, *(rng.uniform(1, 3) for _ in range(rng.randint(2, 9)))])
    xs, pitch = shares / shares[-1] * (width - 1), hand.em * rng.uniform(1.4, 3.5)
    ys = np.linspace(0, height - 1, max(2, int(height / pitch)) + 1)
    across, down, full = rng.random() < 0.7, rng.random() < 0.8, rng.uniform(0.4, 1)
    if rng.random() < 0.25:
        ink[: int(ys[1])] = rng.randint(30, 110)
    for left, right in pairwise(xs):
        script = "digits" if rng.random() < 0.4 else None
        for top, bottom in pairwise(ys):
            if rng.random() < full:
                cell = hand.line((right - left - 6) * rng.uniform(0.3, 1), 0.85, script)
                stamp(ink, cell, left + 3, (top + bottom - len(cell)) / 2)
    for y in ys if across else ys[[0, 1, -1]]:
        stroke(ink, [(0, y), (width, y)])
    for x in xs if down else ():
        stroke(ink, [(x, 0), (x, height)])
    if down:
        frame(ink, rng.randint(1, 3))
    return ink


def formulas(hand: Hand, width: int, height: int) -> Ink:
    rng, ink, em = hand.rng, blank(width, height), hand.em
    hand = replace(hand, face=hand.stock.japanese[0] if rng.random() < 0.5 else hand.face)
    for y in np.arange(1.4 * em, height - em, em * rng.uniform(2.8, 4)):
        x = width * rng.uniform(0.05, 0.4)
        while x < width * 0.8 and rng.random() < 0.85:
            length = em * rng.uniform(1, 6)
            if (draw := rng.random()) < 0.4:
                stroke(ink, [(x, y), (x + length, y)])
                for top in (y - 1.4 * em, y - 0.1 * em):
                    stamp(ink, hand.line(length, 1, "signs"), x, top)
            elif draw < 0.6 and (sign := hand.stock.glyph("∑∫√({}", rng)) is not None:
                stamp(ink, sign := fitted(sign, 2 * em, 2.4 * em), x, y - len(sign) / 2)
                length = sign.shape[1]
            else:
                stamp(ink, hand.line(length, 1, "signs"), x, y - 0.75 * em)
            x += length + em / 2
    return ink


def contents(hand: Hand, width: int, height: int) -> Ink:
    rng, ink = hand.rng, blank(width, height)
    for y in np.arange(0, height - 1.5 * hand.em, hand.em * hand.leading * rng.uniform(1, 1.6)):
        stamp(ink, line := hand.line(width * rng.uniform(0.15, 0.6)), 0, y)
        ink[int(y + hand.em * 0.8) :, line.shape[1] : int(width - 2 * hand.em) : max(3, int(hand.em / 2))][:2] = 255
        stamp(ink, hand.line(1.5 * hand.em, 1, "digits"), width - 1.5 * hand.em, y)
    return ink


def boxed(hand: Hand, width: int, height: int) -> Ink:
    ink = blank(width, height) + np.uint8(hand.rng.choice([0, 0, 25, 50]))
    centre(ink, hand.rng.choice([prose, prose, display])(hand, max(4, width - 20), max(4, height - 20)))
    frame(ink, hand.rng.randint(1, 4))
    return ink


def masthead(hand: Hand, width: int, height: int) -> Ink:
    """A few large characters in a box or on a grey bar, beside the text."""
    rng, ink = hand.rng, prose(hand, width, height)
    scale = min(rng.uniform(1.5, 7), height / hand.em / 1.6)
    title = hand.line(min(width, hand.em * scale * rng.randint(2, 6)), scale)
    if rng.random() < 0.5:
        title = np.pad(title, ((0, 0), (len(title),) * 2), constant_values=rng.randint(90, 220))
    frame(title, rng.randint(1, 3))
    under, title = overlap(ink, title, rng.uniform(0, max(0, width - title.shape[1])), 0)
    under[:] = title
    return ink


def annotate(ink: Ink, hand: Hand, words: int, script: str | None = None) -> None:
    for _ in range(words):
        word = hand.word(hand.rng.uniform(0.55, 0.9), script)
        x, y = (hand.rng.uniform(0, max(0, a - b)) for a, b in zip(ink.shape[::-1], word.shape[::-1], strict=True))
        stamp(ink, word, x, y)
