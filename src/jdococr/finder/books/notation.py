"""Charts and music."""

from dataclasses import replace

import numpy as np

from jdococr.finder.books.ink import Ink, blank, clouds, ellipse, fill, fit, stamp, stroke
from jdococr.finder.books.lettering import BookStyle, annotate
from jdococr.finder.books.pictures import engraved, outlined
from jdococr.synth.elements.drawings import draw
from jdococr.synth.elements.page import Drawing

_CHARTS = ("bars", "bars", "lines", "pie", "scatter", "diagram")


def chart(style: BookStyle, width: int, height: int) -> Ink:
    """Draw one of `synth`'s charts, with numbers along its axes."""
    rng, style = style.rng, style.horizontal()
    kind = rng.choice(_CHARTS)
    ink = 255 - draw(Drawing(kind, rng.getrandbits(32)), width, height)[..., 1]
    if (roll := rng.random()) < 0.5:
        ink = engraved(ink, rng) if roll < 0.12 else outlined(ink, rng)
    if kind in ("pie", "diagram"):
        annotate(ink, style, rng.randint(3, 9))
        return ink
    _number_axes(ink, style, 0.08 * width, 0.9 * height)
    ink = np.ascontiguousarray(ink[::-1].T) if kind == "bars" and rng.random() < 0.25 else ink
    return _add_labels(ink, style)


def plot(style: BookStyle, width: int, height: int) -> Ink:
    """Draw curves on axes or on graph paper, as in a technical drawing."""
    rng, style, ink = style.rng, style.horizontal(), blank(width, height)
    left, bottom = min(2 * style.em, width / 5), height - min(1.6 * style.em, height / 5)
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
        values = clouds(count, 2, rng.choice([2, 3, 5, 12, 30]), rng)[0] * rng.uniform(0.2, 1)
        values = values + rng.uniform(-1, 1) * along ** rng.uniform(0.4, 3)
        values = (values - values.min()) / (np.ptp(values) + 1e-6) * rng.uniform(0.3, 0.95)
        points = np.stack([left + along * (width - 2 - left), bottom * (1 - values)], 1)
        dashed, weight = count == 80 and rng.random() < 0.3, rng.randint(1, 2)
        for piece in points.reshape(-1, 2, 2) if dashed else [points]:
            stroke(ink, piece, weight)
        for x, y in points if count < 80 and rng.random() < 0.5 else ():
            fill(ink, ellipse((x, y), 2.5, 8))
    _number_axes(ink, style, left, bottom)
    return _add_labels(ink, style)


def _add_labels(ink: Ink, style: BookStyle) -> Ink:
    """Add words, and sometimes many numbers and a tinted background, as the charts of government reports have."""
    rng = style.rng
    annotate(ink, style, rng.randint(0, 6))
    annotate(ink, replace(style, em=style.em * 0.7), rng.choice([0, 0, ink.size // 2500]), "digits")
    return np.maximum(ink, rng.choice([0, 0, 0, 20, 45]))


def _number_axes(ink: Ink, style: BookStyle, left: float, bottom: float) -> None:
    for y in np.linspace(0, bottom - style.em, style.rng.randint(3, 8)):
        stamp(ink, style.line(left - 2, 0.65, "digits"), 0, y)
    for x in np.linspace(left, ink.shape[1] - 1.5 * style.em, style.rng.randint(3, 10)):
        stamp(ink, style.line(1.3 * style.em, 0.65, "digits"), x, bottom + 1)


def music(style: BookStyle, width: int, height: int) -> Ink:
    rng, style, ink = style.rng, style.horizontal(), blank(width, height)
    gap = min(rng.uniform(3.2, 8), height / 9)
    pitch, has_lyrics, old = gap * rng.uniform(9, 13), rng.random() < 0.5, rng.random() < 0.25
    lines, step = rng.choice([4, 5]) if old else 5, gap * rng.uniform(2, 4.5)
    bars, paired = np.linspace(0, width - 1, rng.randint(3, 7)), rng.random() < 0.4
    for number, top in enumerate(np.arange(2 * gap, height - 5 * gap, pitch)):
        for y in top + gap * np.arange(lines):
            stroke(ink, [(0, y), (width, y)], tone=rng.randint(190, 255))
        for x in bars[[0, -1]] if old else bars:
            stroke(ink, [(x, top - (pitch - 4 * gap) * (paired and number % 2)), (x, top + (lines - 1) * gap)])
        if (clef := style.assets.glyph("𝄞𝄞𝄢𝄡", rng)) is not None:
            stamp(ink, clef := fit(clef, 2.6 * gap, 7 * gap), gap / 2, top + 2 * gap - len(clef) / 2)
        x, position, previous = 5 * gap, rng.randint(0, 8), None
        while x < width - gap:
            position = min(10, max(-2, position + rng.randint(-2, 2)))
            y, up = top + position * gap / 2, 1 if position > 3 else -1
            for note in range(rng.choice([1, 1, 2, 3]) if paired else 1):
                head = ellipse((x, y + note * gap), (0.62 * gap, 0.48 * gap), 4 if old else 12)
                fill(ink, head) if rng.random() < (0.4 if old else 0.85) else stroke(ink, head, 1, True)
            stem = x + up * 0.55 * gap * (not old)
            stroke(ink, [(stem, y), tip := (stem, y - up * 3.2 * gap)])
            if previous and previous[1] == up and not old and rng.random() < 0.45:
                stroke(ink, [previous[0], tip], max(2, int(gap / 2)))
            x, previous = x + step * rng.uniform(0.7, 1.5), (tip, up)
        if has_lyrics:
            stamp(ink, style.line(width - 5 * gap, min(1, 2.2 * gap / style.em)), 4 * gap, top + 5 * gap)
    return ink
