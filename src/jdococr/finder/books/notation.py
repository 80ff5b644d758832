"""Charts and music."""

from dataclasses import replace

import numpy as np

from jdococr.finder.books.ink import Ink, blank, clouds, fill, fitted, oval, stamp, stroke
from jdococr.finder.books.lettering import Hand, annotate
from jdococr.finder.books.pictures import engraved, outlined
from jdococr.synth.elements.drawings import draw
from jdococr.synth.elements.page import Drawing

_CHARTS = ("bars", "bars", "lines", "pie", "scatter", "diagram")


def chart(hand: Hand, width: int, height: int) -> Ink:
    """Those that `synth` draws, with figures along their axes."""
    rng, hand = hand.rng, hand.level()
    kind = rng.choice(_CHARTS)
    ink = 255 - draw(Drawing(kind, rng.getrandbits(32)), width, height)[..., 1]
    if (draw_as := rng.random()) < 0.5:
        ink = engraved(ink, rng) if draw_as < 0.12 else outlined(ink, rng)
    if kind in ("pie", "diagram"):
        annotate(ink, hand, rng.randint(3, 9))
        return ink
    _number(ink, hand, 0.08 * width, 0.9 * height)
    ink = np.ascontiguousarray(ink[::-1].T) if kind == "bars" and rng.random() < 0.25 else ink
    return _lettered(ink, hand)


def plot(hand: Hand, width: int, height: int) -> Ink:
    """Curves on axes or on squared paper, as a draughtsman rules them."""
    rng, hand, ink = hand.rng, hand.level(), blank(width, height)
    left, bottom = min(2 * hand.em, width / 5), height - min(1.6 * hand.em, height / 5)
    xs, ys = np.linspace(left, width - 2, rng.randint(4, 25)), np.linspace(1, bottom, rng.randint(4, 18))
    ruled, tone = rng.random() < 0.55, rng.randint(90, 255)
    for x in xs:
        stroke(ink, [(x, 1 if ruled else bottom - 4), (x, bottom)], tone=tone)
    for y in ys:
        stroke(ink, [(left, y), (width - 2 if ruled else left + 4, y)], tone=tone)
    axes = [(left, 1), (left, bottom), (width - 2, bottom), (width - 2, 1)]
    boxed = rng.random() < 0.6
    stroke(ink, axes[: 3 + boxed], rng.randint(1, 2), boxed)
    for _ in range(rng.randint(1, 5)):
        count = rng.choice([len(xs), 80, 80])
        along = np.linspace(0, 1, count)
        level = clouds(count, 2, rng.choice([2, 3, 5, 12, 30]), rng)[0] * rng.uniform(0.2, 1)
        level = level + rng.uniform(-1, 1) * along ** rng.uniform(0.4, 3)
        level = (level - level.min()) / (np.ptp(level) + 1e-6) * rng.uniform(0.3, 0.95)
        points = np.stack([left + along * (width - 2 - left), bottom * (1 - level)], 1)
        dashed, weight = count == 80 and rng.random() < 0.3, rng.randint(1, 2)
        for piece in points.reshape(-1, 2, 2) if dashed else [points]:
            stroke(ink, piece, weight)
        for x, y in points if count < 80 and rng.random() < 0.5 else ():
            fill(ink, oval(x, y, 2.5, 2.5, 8))
    _number(ink, hand, left, bottom)
    return _lettered(ink, hand)


def _lettered(ink: Ink, hand: Hand) -> Ink:
    """A white paper's charts have a figure at every point, and often a tint behind."""
    rng = hand.rng
    annotate(ink, hand, rng.randint(0, 6))
    annotate(ink, replace(hand, em=hand.em * 0.7), rng.choice([0, 0, ink.size // 2500]), "digits")
    return np.maximum(ink, rng.choice([0, 0, 0, 20, 45]))


def _number(ink: Ink, hand: Hand, left: float, bottom: float) -> None:
    for y in np.linspace(0, bottom - hand.em, hand.rng.randint(3, 8)):
        stamp(ink, hand.line(left - 2, 0.65, "digits"), 0, y)
    for x in np.linspace(left, ink.shape[1] - 1.5 * hand.em, hand.rng.randint(3, 10)):
        stamp(ink, hand.line(1.3 * hand.em, 0.65, "digits"), x, bottom + 1)


def music(hand: Hand, width: int, height: int) -> Ink:
    rng, hand, ink = hand.rng, hand.level(), blank(width, height)
    gap = min(rng.uniform(3.2, 8), height / 9)
    pitch, sung, old = gap * rng.uniform(9, 13), rng.random() < 0.5, rng.random() < 0.25
    lines, step = rng.choice([4, 5]) if old else 5, gap * rng.uniform(2, 4.5)
    bars, paired = np.linspace(0, width - 1, rng.randint(3, 7)), rng.random() < 0.4
    for number, top in enumerate(np.arange(2 * gap, height - 5 * gap, pitch)):
        for y in top + gap * np.arange(lines):
            stroke(ink, [(0, y), (width, y)], tone=rng.randint(190, 255))
        for x in bars[[0, -1]] if old else bars:
            stroke(ink, [(x, top - (pitch - 4 * gap) * (paired and number % 2)), (x, top + (lines - 1) * gap)])
        if (clef := hand.stock.glyph("𝄞𝄞𝄢𝄡", rng)) is not None:
            stamp(ink, clef := fitted(clef, 2.6 * gap, 7 * gap), gap / 2, top + 2 * gap - len(clef) / 2)
        x, place, last = 5 * gap, rng.randint(0, 8), None
        while x < width - gap:
            place = min(10, max(-2, place + rng.randint(-2, 2)))
            y, up = top + place * gap / 2, 1 if place > 3 else -1
            for note in range(rng.choice([1, 1, 2, 3]) if paired else 1):
                head = oval(x, y + note * gap, 0.62 * gap, 0.48 * gap, 4 if old else 12)
                fill(ink, head) if rng.random() < (0.4 if old else 0.85) else stroke(ink, head, 1, True)
            stem = x + up * 0.55 * gap * (not old)
            stroke(ink, [(stem, y), tip := (stem, y - up * 3.2 * gap)])
            if last and last[1] == up and not old and rng.random() < 0.45:
                stroke(ink, [last[0], tip], max(2, int(gap / 2)))
            x, last = x + step * rng.uniform(0.7, 1.5), (tip, up)
        if sung:
            stamp(ink, hand.line(width - 5 * gap, min(1, 2.2 * gap / hand.em)), 4 * gap, top + 5 * gap)
    return ink
