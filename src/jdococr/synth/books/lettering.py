"""What is printed and is no figure: text, display lines, tables and formulas."""

import random
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from jdococr.synth.books.ink import Ink, blank, centre, fitted, frame, overlap, stamp, stroke
from jdococr.synth.books.stock import Stock


@dataclass(frozen=True)
class Hand:
    """A book's type."""

    stock: Stock
    chance: random.Random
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
        return self.stock.line(self.face, script or self.script, max(4, self.em * scale), length, self.chance)

    def word(self, scale: float = 0.8, script: str | None = None) -> Ink:
        """Upright, as it stands in a figure."""
        word = self.line(self.em * scale * self.chance.randint(1, 5), scale, script)
        return np.rot90(word, -1) if self.vertical and not script else word


def prose(hand: Hand, width: int, height: int) -> Ink:
    chance, ink = hand.chance, blank(width, height)
    verse, ruled = chance.random() < 0.25, hand.vertical and chance.random() < 0.12
    ruby, indent = hand.vertical and chance.random() < 0.3, 0.0
    for y in np.arange(0, height - 1.2 * hand.em, hand.em * hand.leading):
        ends = verse or chance.random() < 0.12
        stamp(ink, hand.line((width - indent) * (chance.uniform(0.3, 0.95) if ends else 1)), indent, y - hand.em / 5)
        indent = hand.em * chance.choice([0, 1, 1, 2]) if ends else 0
        for _ in range(chance.randint(0, 6) * ruby):
            stamp(ink, hand.line(hand.em * 2, 0.45), chance.uniform(0, width), y - hand.em / 2)
        if ruled:
            stroke(ink, [(0, y - hand.em / 4), (width, y - hand.em / 4)])
    return ink


def display(hand: Hand, width: int, height: int) -> Ink:
    """Headings and title pages: large, short and centred."""
    chance, ink, y = hand.chance, blank(width, height), 0.0
    while True:
        scale = chance.choice([0.9, 1, 1.3, 1.6, 2, 2.5, chance.uniform(2, 5)])
        if y + 1.3 * scale * hand.em > height:
            return ink
        script = "capitals" if hand.script == "latin" and chance.random() < 0.6 else None
        line = hand.line(width * chance.uniform(0.2, 1), scale, script)
        if chance.random() < 0.05:
            line = 255 - line
        elif chance.random() < 0.08:
            frame(line := line.copy(), chance.randint(1, 3))
        stamp(ink, line, (width - line.shape[1]) * (chance.random() if hand.vertical else 0.5), y)
        y += len(line) * chance.uniform(0.9, 1.6)
        if chance.random() < 0.15:
            half = width * chance.choice([0.05, 0.1, 0.25, 0.5])
            stroke(ink, [(width / 2 - half, y), (width / 2 + half, y)], chance.randint(1, 3))
            y += hand.em


def table(hand: Hand, width: int, height: int) -> Ink:
    chance, ink = hand.chance, blank(width, height)
    shares = np.cumsum([0, *(chance.uniform(1, 3) for _ in range(chance.randint(2, 9)))])
    xs, pitch = shares / shares[-1] * (width - 1), hand.em * chance.uniform(1.4, 3.5)
    ys = np.linspace(0, height - 1, max(2, int(height / pitch)) + 1)
    across, down, full = chance.random() < 0.7, chance.random() < 0.8, chance.uniform(0.4, 1)
    if chance.random() < 0.25:
        ink[: int(ys[1])] = chance.randint(30, 110)
    for left, right in pairwise(xs):
        script = "digits" if chance.random() < 0.4 else None
        for top, bottom in pairwise(ys):
            if chance.random() < full:
                cell = hand.line((right - left - 6) * chance.uniform(0.3, 1), 0.85, script)
                stamp(ink, cell, left + 3, (top + bottom - len(cell)) / 2)
    for y in ys if across else ys[[0, 1, -1]]:
        stroke(ink, [(0, y), (width, y)])
    for x in xs if down else ():
        stroke(ink, [(x, 0), (x, height)])
    if down:
        frame(ink, chance.randint(1, 3))
    return ink


def formulas(hand: Hand, width: int, height: int) -> Ink:
    chance, ink, em = hand.chance, blank(width, height), hand.em
    hand = replace(hand, face=hand.stock.japanese[0] if chance.random() < 0.5 else hand.face)
    for y in np.arange(1.4 * em, height - em, em * chance.uniform(2.8, 4)):
        x = width * chance.uniform(0.05, 0.4)
        while x < width * 0.8 and chance.random() < 0.85:
            length = em * chance.uniform(1, 6)
            if (draw := chance.random()) < 0.4:
                stroke(ink, [(x, y), (x + length, y)])
                for top in (y - 1.4 * em, y - 0.1 * em):
                    stamp(ink, hand.line(length, 1, "signs"), x, top)
            elif draw < 0.6 and (sign := hand.stock.glyph("∑∫√({}", chance)) is not None:
                stamp(ink, sign := fitted(sign, 2 * em, 2.4 * em), x, y - len(sign) / 2)
                length = sign.shape[1]
            else:
                stamp(ink, hand.line(length, 1, "signs"), x, y - 0.75 * em)
            x += length + em / 2
    return ink


def contents(hand: Hand, width: int, height: int) -> Ink:
    chance, ink = hand.chance, blank(width, height)
    for y in np.arange(0, height - 1.5 * hand.em, hand.em * hand.leading * chance.uniform(1, 1.6)):
        stamp(ink, line := hand.line(width * chance.uniform(0.15, 0.6)), 0, y)
        ink[int(y + hand.em * 0.8) :, line.shape[1] : int(width - 2 * hand.em) : max(3, int(hand.em / 2))][:2] = 255
        stamp(ink, hand.line(1.5 * hand.em, 1, "digits"), width - 1.5 * hand.em, y)
    return ink


def boxed(hand: Hand, width: int, height: int) -> Ink:
    ink = blank(width, height) + np.uint8(hand.chance.choice([0, 0, 25, 50]))
    centre(ink, hand.chance.choice([prose, prose, display])(hand, max(4, width - 20), max(4, height - 20)))
    frame(ink, hand.chance.randint(1, 4))
    return ink


def masthead(hand: Hand, width: int, height: int) -> Ink:
    """A few large characters in a box or on a grey bar, beside the text."""
    chance, ink = hand.chance, prose(hand, width, height)
    scale = min(chance.uniform(1.5, 7), height / hand.em / 1.6)
    title = hand.line(min(width, hand.em * scale * chance.randint(2, 6)), scale)
    if chance.random() < 0.5:
        title = np.pad(title, ((0, 0), (len(title),) * 2), constant_values=chance.randint(90, 220))
    frame(title, chance.randint(1, 3))
    under, title = overlap(ink, title, chance.uniform(0, max(0, width - title.shape[1])), 0)
    under[:] = title
    return ink


def annotate(ink: Ink, hand: Hand, words: int, script: str | None = None) -> None:
    for _ in range(words):
        word = hand.word(hand.chance.uniform(0.55, 0.9), script)
        x, y = (hand.chance.uniform(0, max(0, a - b)) for a, b in zip(ink.shape[::-1], word.shape[::-1], strict=True))
        stamp(ink, word, x, y)
