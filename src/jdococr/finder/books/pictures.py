"""Illustrations: clip art and photographs as each kind of press would print them."""

import random

import cv2
import numpy as np

from jdococr.finder.books.ink import Ink, blank, clouds, faded, fill, fitted, frame, oval, overlap, resized
from jdococr.finder.books.lettering import Hand, annotate
from jdococr.synth.elements.drawings import draw
from jdococr.synth.elements.page import Drawing

_PAD = 32


def outlined(tone: Ink, rng: random.Random, shape: Ink | None = None) -> Ink:
    low = rng.randint(25, 80)
    # On an image only a few pixels wide, OpenCV 5 writes past its buffers.
    edges = cv2.Canny(cv2.GaussianBlur(np.pad(tone, _PAD, "edge"), (3, 3), 0), low, 2 * low)
    if shape is not None:
        edges |= cv2.Canny(np.pad(shape, _PAD), 100, 200)
    edges = edges[_PAD:-_PAD, _PAD:-_PAD].copy()
    edges = cv2.dilate(edges, np.ones((2, 2), np.uint8)) if rng.random() < 0.5 else edges
    return np.maximum(edges, tone * (tone > rng.choice([190, 230, 255])))


def engraved(tone: Ink, rng: random.Random, shape: Ink | None = None) -> Ink:
    """Shade becomes hatching that bends with it."""
    ys, xs = np.ogrid[: len(tone), : tone.shape[1]]
    angle, pitch = rng.uniform(0, np.pi), rng.uniform(2.5, 6)
    bend = cv2.blur(tone, (5, 5)) * np.float32(rng.uniform(0, 0.12))
    phase = (xs * np.cos(angle) + ys * np.sin(angle)).astype(np.float32) + bend
    screen = np.abs(phase / pitch % 1 - 0.5) * rng.uniform(450, 750) + rng.uniform(10, 70)
    return np.maximum(outlined(tone, rng, shape), (tone > screen) * np.uint8(255))


def printed(tone: Ink, rng: random.Random, shape: Ink | None = None, lines: float = 0.35) -> Ink:
    if (draw := rng.random()) < lines:
        return outlined(tone, rng, shape)
    if draw < lines + 0.3:
        return engraved(tone, rng, shape)
    if draw < lines + 0.38:  # as microfilm leaves a halftone
        grain = clouds(tone.shape[1], len(tone), max(2, tone.shape[1] // 2), rng)
        return (tone > 60 + grain * rng.uniform(60, 190)) * np.uint8(255)
    return faded(tone, rng.uniform(0.6, 1))


def vignette(hand: Hand, width: int, height: int) -> Ink:
    """One thing, with no ground."""
    tone, shape = (fitted(part, width, height) for part in hand.stock.clip(hand.rng))
    ink = printed(tone, hand.rng, shape, lines=0.45)
    annotate(ink, hand, hand.rng.choice([0, 0, 0, 2, 5, 8]) * (min(ink.shape) > 50))
    return ink


def collage(hand: Hand, width: int, height: int, things: int, ground: Ink | None = None) -> Ink:
    rng = hand.rng
    tone = blank(width, height) if ground is None else resized(ground, width, height).copy()
    for _ in range(things):
        share = rng.uniform(0.3, 0.9)
        thing, shape = (fitted(part, width * share, height * share) for part in hand.stock.clip(rng))
        x, y = rng.uniform(0, width - thing.shape[1]), rng.uniform(0, height - len(thing))
        under, thing = overlap(tone, thing, x, y)
        np.copyto(under, thing, where=overlap(tone, shape, x, y)[1] > 128)
    return tone


def scene(hand: Hand, width: int, height: int) -> Ink:
    rng = hand.rng
    drawing = Drawing(rng.choice(["landscape", "town"]), rng.getrandbits(32))
    ground = 255 - draw(drawing, 160, 120)[..., 1] if rng.random() < 0.3 else hand.stock.photograph(rng)
    bare = rng.random() < 0.35
    ink = printed(collage(hand, width, height, rng.randint(2, 7), None if bare else ground), rng)
    if rng.random() < (0.3 if bare else 0.6):
        frame(ink, rng.randint(1, 4))
    return ink


def _under_a_sky(ground: Ink, rng: random.Random) -> Ink:
    height, width = ground.shape
    rough = sum(clouds(width, height, 3 * 3**n, rng) * rng.uniform(0.3, 1) * 0.6**n for n in range(4))
    land = np.linspace(0, 1, height)[:, None] + rng.uniform(0.1, 0.6) * (rough - 0.7) > rng.uniform(0.35, 0.9)
    sky = clouds(width, height, 4, rng).clip(0) * rng.uniform(0, 60) + rng.uniform(0, 50)
    return np.where(land, cv2.add(ground, rng.uniform(0, 70)), sky).astype(np.uint8)


def photograph(hand: Hand, width: int, height: int) -> Ink:
    rng = hand.rng
    ground = hand.stock.photograph(rng)
    if outdoors := rng.random() < 0.45:
        ground = _under_a_sky(resized(ground, width, height), rng)
    tone = collage(hand, width, height, rng.choice([0, 0, 1, 2, 4]) or outdoors, ground)
    if rng.random() < 0.5:  # clip art is flat, and things are not
        texture = resized(hand.stock.photograph(rng), width, height)
        tone = faded(tone, 0.55 + texture / np.float32(280))
    tone = cv2.GaussianBlur(tone, (0, 0), rng.uniform(0.3, 1.5))
    levels = np.linspace(0, 1, 256) ** rng.uniform(0.5, 1.8) * rng.uniform(140, 225) + rng.uniform(5, 30)
    ink = cv2.LUT(tone, levels.astype(np.uint8))
    if rng.random() < 0.12:
        fill(mask := blank(width, height), oval(width / 2, height / 2, width / 2, height / 2))
        return np.minimum(ink, mask)
    return ink
