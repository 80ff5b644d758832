"""Illustrations, made from clip art and photographs in the look of several printing methods."""

import random

import cv2
import numpy as np

from jdococr.finder.books.ink import Ink, blank, clouds, ellipse, fade, fill, fit, frame, overlap, resize
from jdococr.finder.books.lettering import BookStyle, annotate
from jdococr.synth.elements.drawings import draw
from jdococr.synth.elements.page import Drawing

_PAD = 32


def within_oval(ink: Ink, points: int = 48) -> Ink:
    """Erase the ink outside the largest ellipse that fits. With few `points`, the ellipse is a polygon."""
    mask, radii = np.zeros_like(ink), np.array(ink.shape[::-1]) / 2
    fill(mask, ellipse(radii, radii, points))
    return np.minimum(ink, mask)


def outlined(tone: Ink, rng: random.Random, mask: Ink | None = None) -> Ink:
    low = rng.randint(25, 80)
    # The image is padded because OpenCV 5 writes past its buffers on one that is only a few pixels wide.
    edges = cv2.Canny(cv2.GaussianBlur(np.pad(tone, _PAD, "edge"), (3, 3), 0), low, 2 * low)
    if mask is not None:
        edges |= cv2.Canny(np.pad(mask, _PAD), 100, 200)
    edges = edges[_PAD:-_PAD, _PAD:-_PAD].copy()
    edges = cv2.dilate(edges, np.ones((2, 2), np.uint8)) if rng.random() < 0.5 else edges
    return np.maximum(edges, tone * (tone > rng.choice([190, 230, 255])))


def engraved(tone: Ink, rng: random.Random, mask: Ink | None = None) -> Ink:
    """Imitate an engraving, in which shading becomes hatching that bends with the tone."""
    ys, xs = np.ogrid[: len(tone), : tone.shape[1]]
    angle, pitch = rng.uniform(0, np.pi), rng.uniform(2.5, 6)
    bend = cv2.blur(tone, (5, 5)) * np.float32(rng.uniform(0, 0.12))
    phase = (xs * np.cos(angle) + ys * np.sin(angle)).astype(np.float32) + bend
    screen = np.abs(phase / pitch % 1 - 0.5) * rng.uniform(450, 750) + rng.uniform(10, 70)
    return np.maximum(outlined(tone, rng, mask), (tone > screen) * np.uint8(255))


def print_style(tone: Ink, rng: random.Random, mask: Ink | None = None, outline_share: float = 0.35) -> Ink:
    if (roll := rng.random()) < outline_share:
        return outlined(tone, rng, mask)
    if roll < outline_share + 0.3:
        return engraved(tone, rng, mask)
    if roll < outline_share + 0.38:  # This is how a halftone looks on microfilm.
        grain = clouds(tone.shape[1], len(tone), max(2, tone.shape[1] // 2), rng)
        return (tone > 60 + grain * rng.uniform(60, 190)) * np.uint8(255)
    return fade(tone, rng.uniform(0.6, 1))


def vignette(style: BookStyle, width: int, height: int) -> Ink:
    """Draw a single object with no background."""
    tone, mask = (fit(part, width, height) for part in style.assets.clip_art(style.rng))
    ink = print_style(tone, style.rng, mask, outline_share=0.45)
    annotate(ink, style, style.rng.choice([0, 0, 0, 2, 5, 8]) * (min(ink.shape) > 50))
    return ink


def collage(style: BookStyle, width: int, height: int, count: int, background: Ink | None = None) -> Ink:
    rng = style.rng
    tone = blank(width, height) if background is None else resize(background, width, height).copy()
    for _ in range(count):
        share = rng.uniform(0.3, 0.9)
        picture, mask = (fit(part, width * share, height * share) for part in style.assets.clip_art(rng))
        x, y = rng.uniform(0, width - picture.shape[1]), rng.uniform(0, height - len(picture))
        np.copyto(*overlap(tone, picture, x, y), where=overlap(tone, mask, x, y)[1] > 128)
    return tone


def scene(style: BookStyle, width: int, height: int) -> Ink:
    rng = style.rng
    drawing = Drawing(rng.choice(["landscape", "town"]), rng.getrandbits(32))
    background = 255 - draw(drawing, 160, 120)[..., 1] if rng.random() < 0.3 else style.assets.photograph(rng)
    bare = rng.random() < 0.35
    ink = print_style(collage(style, width, height, rng.randint(2, 7), None if bare else background), rng)
    if rng.random() < (0.3 if bare else 0.6):
        frame(ink, rng.randint(1, 4))
    return ink


def _add_sky(background: Ink, rng: random.Random) -> Ink:
    height, width = background.shape
    rough = sum(clouds(width, height, 3 * 3**n, rng) * rng.uniform(0.3, 1) * 0.6**n for n in range(4))
    land = np.linspace(0, 1, height)[:, None] + rng.uniform(0.1, 0.6) * (rough - 0.7) > rng.uniform(0.35, 0.9)
    sky = clouds(width, height, 4, rng).clip(0) * rng.uniform(0, 60) + rng.uniform(0, 50)
    return np.where(land, cv2.add(background, rng.uniform(0, 70)), sky).astype(np.uint8)


def photograph(style: BookStyle, width: int, height: int) -> Ink:
    rng = style.rng
    background = style.assets.photograph(rng)
    if outdoors := rng.random() < 0.45:
        background = _add_sky(resize(background, width, height), rng)
    tone = collage(style, width, height, rng.choice([0, 0, 1, 2, 4]) or outdoors, background)
    if rng.random() < 0.5:  # Clip art is flat, but real objects have texture.
        texture = resize(style.assets.photograph(rng), width, height)
        tone = fade(tone, 0.55 + texture / np.float32(280))
    tone = cv2.GaussianBlur(tone, (0, 0), rng.uniform(0.3, 1.5))
    levels = np.linspace(0, 1, 256) ** rng.uniform(0.5, 1.8) * rng.uniform(140, 225) + rng.uniform(5, 30)
    ink = cv2.LUT(tone, levels.astype(np.uint8))
    return within_oval(ink) if rng.random() < 0.12 else ink
