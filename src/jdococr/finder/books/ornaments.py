"""Printers' ornaments and owners' marks: bands, tailpieces, devices, initials, fleurons, stamps and bookplates."""

import random
from functools import partial

import cv2
import numpy as np

from jdococr.finder.books.ink import (
    Ink,
    blank,
    centre,
    clouds,
    ellipse,
    fade,
    fill,
    fit,
    frame,
    resize,
    rotate,
    stamp,
    stroke,
)
from jdococr.finder.books.lettering import BookStyle, display
from jdococr.finder.books.pictures import collage, engraved, outlined, within_oval

_FLEURONS = "❦❧☙❦❧☙✿❀❁❃❈❉❊❋✤✥✣✾⚜⚘🙐🙒🙘🙚🙞🙠🙢🙤🙦🙨🌿🍃"
_CAPITALS = "ABCDEFGHILMNOPQRSTV"


def arabesque(width: int, height: int, rng: random.Random, radius: float) -> Ink:
    """Draw scrolling stems with leaves."""
    ink, weight, leafy = blank(width, height), rng.choice([1, 1, 2, 2, 3]), rng.uniform(0.15, 0.5)
    solid = rng.random() < 0.65
    for _ in range(min(60, 2 + int(width * height / radius**2 * rng.uniform(0.3, 0.7)))):
        along = np.linspace(0, 1, 36)
        angles = rng.uniform(0, 7) + along * rng.choice([-1, 1]) * rng.uniform(4, 13)
        reach = radius * rng.uniform(0.5, 1.3) * (1 - 0.9 * along)
        stem = np.stack([np.cos(angles), np.sin(angles)], 1) * reach[:, None]
        stem += rng.uniform(0, width), rng.uniform(0, height)
        stroke(ink, stem, weight)
        for base in [*rng.sample(list(stem), rng.randint(2, 6)), stem[-1]]:
            angle, size = rng.uniform(0, 7), radius * leafy * rng.uniform(0.5, 1.2)
            rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
            leaf = ellipse((size * 0.7, 0), (size, size * rng.uniform(0.25, 0.6)), 8) @ rotation + base
            fill(ink, leaf, 255 * solid)
            stroke(ink, leaf, 1, True)
    return ink


def _foliage(style: BookStyle, width: int, height: int) -> Ink:
    rng = style.rng
    ink = arabesque(width, height, rng, min(max(6, min(width, height) * rng.uniform(0.2, 0.55)), 34))
    if rng.random() < 0.35 and min(width, height) > 16:
        figures = collage(style, width, height, rng.randint(2, 6))
        np.copyto(ink, rng.choice([outlined, engraved])(figures, rng), where=figures > 20)
    return ink


def _mirrored(half: Ink) -> Ink:
    return np.hstack([half, half[:, ::-1]])


def _on_background(ink: Ink, rng: random.Random) -> Ink:
    """Make an ornament black on white, white on black, or white on stipple, and often add a border."""
    if (roll := rng.random()) < 0.3:
        ink = 255 - ink
    elif roll < 0.45:
        stipple = clouds(ink.shape[1], len(ink), max(2, ink.shape[1] // 2), rng) > 0.35
        ink = (255 - ink) * stipple
    for inset in range(0, 4 * rng.choice([0, 1, 1, 2]), 4):
        frame(ink, rng.randint(1, 2), inset)
    return ink


def fleuron(style: BookStyle, width: int, height: int) -> Ink:
    rng = style.rng
    if rng.random() < 0.6 and (glyph := style.assets.glyph(_FLEURONS, rng)) is not None:
        return fit(glyph, width, height)
    ink = _mirrored(arabesque(24, 48, rng, 14))
    ink = np.maximum(ink, ink[::-1]) if rng.random() < 0.5 else ink
    return resize(within_oval(ink, rng.choice([4, 4, 6, 24])), width, height)


def band(style: BookStyle, width: int, height: int) -> Ink:
    rng = style.rng
    if rng.random() < 0.35:
        rows = rng.choice([1, 1, 2, 3]) if height > 36 else 1
        unit = fleuron(style, int(height / rows * rng.uniform(0.8, 1.6)), height // rows)
        pair = _mirrored(unit)
        return np.tile(np.vstack([pair, pair[::-1], pair][:rows]), (1, max(1, width // pair.shape[1])))
    repeats = rng.choice([1, 1, 1, 2, 3])
    return _on_background(np.tile(_mirrored(_foliage(style, max(4, width // 2 // repeats), height)), (1, repeats)), rng)


def tailpiece(style: BookStyle, width: int, height: int) -> Ink:
    rng, half = style.rng, max(4, width // 2)
    ink, mask = _foliage(style, half, height), blank(half, height)
    ys = np.linspace(0, 1, 30)
    reach = rng.choice([np.minimum(1 - ys, 8 * ys), np.sin(np.pi * ys) ** 0.6, 1 - abs(2 * ys - 1)])
    reach = reach * (1 - 0.35 * clouds(30, 2, 10, rng)[0].clip(0))
    fill(mask, [(half, 0), *zip(half * (1 - reach), ys * height, strict=True), (half, height)])
    return _mirrored(np.minimum(ink, mask))


def device(style: BookStyle, width: int, height: int) -> Ink:
    """Draw a printer's device, which is an emblem in a cartouche."""
    rng = style.rng
    ink = _mirrored(_foliage(style, max(4, width // 2), height))
    height, width = ink.shape
    ink = within_oval(ink) if rng.random() < 0.6 else _on_background(ink, rng)
    share = rng.uniform(0.25, 0.4)
    rim = ellipse((width / 2, height / 2), (width * share, height * share))
    fill(ink, rim, 0)
    stroke(ink, rim, 2, True)
    tone, mask = (fit(part, width * share * 1.7, height * share * 1.7) for part in style.assets.clip_art(rng))
    centre(ink, engraved(tone, rng, mask))
    return ink


def initial(style: BookStyle, width: int, height: int) -> Ink:
    rng = style.rng
    ink, letter = _on_background(_foliage(style, width, height), rng), blank(width, height)
    glyph = style.assets.glyph(_CAPITALS, rng)
    assert glyph is not None
    centre(letter, fit(glyph, width * 0.75, height * 0.75))
    edge, hollow = cv2.dilate(letter, np.ones((4, 4), np.uint8)) > 100, rng.random() < 0.6
    ink[edge], ink[letter > 100] = 255 * hollow, 255 * (not hollow)
    return ink


def _seal_script(rng: random.Random) -> Ink:
    """Imitate seal script, with even strokes that fold to fill a square and are often symmetric."""
    ink, weight, step = blank(64, 96), rng.randint(3, 5), rng.choice([10, 12, 15])
    for _ in range(rng.randint(9, 16)):
        x0, x1 = sorted(rng.sample(range(2, 64, step), 2))
        y0 = rng.randrange(2, 80, step)
        y1 = min(93, y0 + step * rng.randint(1, 3))
        corners = np.roll([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], rng.randrange(4), 0)
        stroke(ink, corners[: rng.randint(2, 4)], weight, rng.random() < 0.2)
    return _mirrored(ink[:, :32]) if rng.random() < 0.5 else ink


def seal(style: BookStyle, width: int, height: int) -> Ink:
    """Draw a library's round stamp, or a collector's square seal."""
    rng, ink = style.rng, blank(width, height)
    if rng.random() < 0.5:
        columns, rows = rng.randint(1, 3), rng.randint(2, 3)
        across, down = (width - 10) / columns, (height - 10) / rows
        make_glyph = partial(rng.choice([style.assets.kanji, _seal_script, _seal_script]), rng)
        for column, row in np.ndindex(columns, rows):
            stamp(ink, resize(make_glyph(), across - 2, down - 2), 6 + column * across, 6 + row * down)
        ink = cv2.dilate(ink, np.ones((rng.randint(1, 2),) * 2, np.uint8))
        if rng.random() < 0.25:
            ink = 255 - ink
        frame(ink, rng.randint(2, 4))
    else:
        half = np.array([width, height]) / 2
        for share in (0.96, *rng.choice([(0.62,), (0.9, 0.62), ()])):
            stroke(ink, ellipse(half, half * share), rng.randint(1, 2), True)
        count = rng.randint(10, 24)
        for number, (x, y) in enumerate(ellipse(half, half * 0.77, count)):
            glyph = style.assets.kanji(rng) if style.script != "latin" else style.assets.glyph(_CAPITALS, rng)
            assert glyph is not None
            letter = rotate(fit(glyph, *half * 0.22), -90 - 360 * number / count)
            stamp(ink, letter, x - letter.shape[1] / 2, y - len(letter) / 2)
        emblem = rng.choice([fleuron, tailpiece, None])
        centre(ink, emblem(style, *half.astype(int)) if emblem else style.horizontal().word(1))
    ink = fade(ink, clouds(ink.shape[1], len(ink), 4, rng) * 0.6 + rng.uniform(0.25, 0.6))
    return rotate(ink, rng.gauss(0, 6))


def bookplate(style: BookStyle, width: int, height: int) -> Ink:
    ink = _on_background(_mirrored(_foliage(style, max(4, width // 2), height)), style.rng)
    edge = max(3, int(min(ink.shape) * style.rng.uniform(0.1, 0.2)))
    panel = ink[edge:-edge, edge:-edge]
    panel[:] = display(style.horizontal(), panel.shape[1], len(panel))
    frame(panel)
    return ink
