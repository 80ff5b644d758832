"""Ink that is not text, which the detector must pass over: pictures, ornaments, dirt and the scanner's borders."""

import random

import cv2
import numpy as np

from jdococr.finder.books.ink import Ink, blank, ellipse, fill, stamp, stroke
from jdococr.synth.noise.letterpress import noise


def picture(width: int, height: int, rng: random.Random) -> Ink:
    """Draw something like a photograph, an engraving, a line drawing, a pattern or plain noise."""
    ink = blank(width, height)
    shape, roll = ink.shape, rng.random()
    if roll < 0.45:
        tones = sum(noise(shape, grain, rng) * rng.random() ** 2 for grain in (0, 0.8, 1.3, 2.2, 5, 8, 14))
        tones = tones + 2 * rng.random() * (noise(shape, rng.choice([5, 8, 14]), rng) > 0)
        ink = (rng.uniform(-60, 200) + tones * rng.choice([30, 60, 120, 500])).clip(0, 255).astype(np.uint8)
    if roll > 0.85:
        tile = (noise((rng.randint(6, 24),) * 2, 1.3, rng) > rng.uniform(0, 0.8)).astype(np.uint8) * 255
        tile = np.maximum(tile, tile[::-1]) if rng.random() < 0.7 else tile
        return np.tile(tile, (len(ink) // len(tile) + 1, ink.shape[1] // len(tile) + 1))[: shape[0], : shape[1]]
    for _ in range(rng.randint(0, 8) if roll < 0.45 else rng.randint(3, 40)):
        start, tone = np.array([rng.uniform(0, width), rng.uniform(0, height)]), rng.choice([255, rng.randrange(256)])
        if (kind := rng.random()) < 0.45:
            turns = np.cumsum([rng.gauss(0, 0.5) for _ in range(rng.randint(3, 30))]) + rng.uniform(0, 7)
            path = np.cumsum(np.stack([np.cos(turns), np.sin(turns)], 1) * rng.uniform(2, 7), 0)
            stroke(ink, start + path, rng.choice([1, 1, 2, 3]), tone=tone)
        elif kind < 0.65:
            reach, gap = np.array([rng.gauss(0, 14), rng.gauss(0, 14)]), np.array([rng.gauss(0, 3), rng.gauss(0, 3)])
            for number in range(rng.randint(3, 14)):
                stroke(ink, [start + number * gap, start + number * gap + reach], tone=tone)
        else:
            outline = ellipse(start, (rng.uniform(2, 40), rng.uniform(2, 40)), rng.choice([3, 4, 5, 24]), rng.random())
            fill(ink, outline, tone) if kind < 0.85 else stroke(ink, outline, closed=True, tone=tone)
    return ink


def add_dirt(ink: Ink, rng: random.Random) -> None:
    if rng.random() < 0.35:
        specks = noise(ink.shape, rng.choice([0, 0.8, 1.3]), rng) + 0.6 * noise(ink.shape, 14, rng)
        stamp(ink, (specks > rng.uniform(2.6, 4.2)).astype(np.uint8) * rng.randint(120, 255), 0, 0)
    if rng.random() < 0.2:
        stamp(ink, ((noise(ink.shape, 14, rng) - 1) * rng.uniform(20, 70)).clip(0, 110).astype(np.uint8), 0, 0)


def border(width: int, height: int, rng: random.Random) -> Ink:
    """Draw the dark surround of a scan, with the edges of the book's other leaves. It runs along x."""
    ink = blank(width, height)
    ragged = rng.uniform(0, 1.5) * noise(ink.shape, rng.choice([0.8, 2.2]), rng)
    streaks = noise((len(ink), 1), rng.choice([0.8, 2.2, 8]), rng) + rng.uniform(-0.5, 2) + ragged * rng.random()
    return np.asarray(cv2.convertScaleAbs((streaks * rng.choice([60, 150, 600])).clip(0, rng.uniform(120, 255))))
