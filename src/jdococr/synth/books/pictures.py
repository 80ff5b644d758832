"""Illustrations: clip art and photographs as each kind of press would print them, machines, and maps."""

import random

import cv2
import numpy as np

from jdococr.synth.books.ink import Ink, blank, clouds, faded, fill, fitted, frame, oval, overlap, resized, ring, stroke
from jdococr.synth.books.lettering import Hand, annotate
from jdococr.synth.elements.drawings import draw
from jdococr.synth.elements.page import Drawing

_PAD = 32


def outlined(tone: Ink, chance: random.Random, shape: Ink | None = None) -> Ink:
    low = chance.randint(25, 80)
    # On an image only a few pixels wide, OpenCV 5 writes past its buffers.
    edges = cv2.Canny(cv2.GaussianBlur(np.pad(tone, _PAD, "edge"), (3, 3), 0), low, 2 * low)
    if shape is not None:
        edges |= cv2.Canny(np.pad(shape, _PAD), 100, 200)
    edges = edges[_PAD:-_PAD, _PAD:-_PAD].copy()
    edges = cv2.dilate(edges, np.ones((2, 2), np.uint8)) if chance.random() < 0.5 else edges
    return np.maximum(edges, tone * (tone > chance.choice([190, 230, 255])))


def engraved(tone: Ink, chance: random.Random, shape: Ink | None = None) -> Ink:
    """Shade becomes hatching that bends with it."""
    ys, xs = np.ogrid[: len(tone), : tone.shape[1]]
    angle, pitch = chance.uniform(0, np.pi), chance.uniform(2.5, 6)
    bend = cv2.blur(tone, (5, 5)) * np.float32(chance.uniform(0, 0.12))
    phase = (xs * np.cos(angle) + ys * np.sin(angle)).astype(np.float32) + bend
    screen = np.abs(phase / pitch % 1 - 0.5) * chance.uniform(450, 750) + chance.uniform(10, 70)
    return np.maximum(outlined(tone, chance, shape), (tone > screen) * np.uint8(255))


def printed(tone: Ink, chance: random.Random, shape: Ink | None = None, lines: float = 0.35) -> Ink:
    if (draw := chance.random()) < lines:
        return outlined(tone, chance, shape)
    if draw < lines + 0.3:
        return engraved(tone, chance, shape)
    if draw < lines + 0.38:  # as microfilm leaves a halftone
        grain = clouds(tone.shape[1], len(tone), max(2, tone.shape[1] // 2), chance)
        return (tone > 60 + grain * chance.uniform(60, 190)) * np.uint8(255)
    return faded(tone, chance.uniform(0.6, 1))


def vignette(hand: Hand, width: int, height: int) -> Ink:
    """One thing, with no ground."""
    tone, shape = (fitted(part, width, height) for part in hand.stock.clip(hand.chance))
    ink = printed(tone, hand.chance, shape, lines=0.45)
    annotate(ink, hand, hand.chance.choice([0, 0, 0, 2, 5, 8]) * (min(ink.shape) > 50))
    return ink


def collage(hand: Hand, width: int, height: int, things: int, ground: Ink | None = None) -> Ink:
    chance = hand.chance
    tone = blank(width, height) if ground is None else resized(ground, width, height).copy()
    for _ in range(things):
        share = chance.uniform(0.3, 0.9)
        thing, shape = (fitted(part, width * share, height * share) for part in hand.stock.clip(chance))
        x, y = chance.uniform(0, width - thing.shape[1]), chance.uniform(0, height - len(thing))
        under, thing = overlap(tone, thing, x, y)
        np.copyto(under, thing, where=overlap(tone, shape, x, y)[1] > 128)
    return tone


def scene(hand: Hand, width: int, height: int) -> Ink:
    chance = hand.chance
    drawing = Drawing(chance.choice(["landscape", "town"]), chance.getrandbits(32))
    ground = 255 - draw(drawing, 160, 120)[..., 1] if chance.random() < 0.3 else hand.stock.photograph(chance)
    bare = chance.random() < 0.35
    ink = printed(collage(hand, width, height, chance.randint(2, 7), None if bare else ground), chance)
    if chance.random() < (0.3 if bare else 0.6):
        frame(ink, chance.randint(1, 4))
    return ink


def _under_a_sky(ground: Ink, chance: random.Random) -> Ink:
    height, width = ground.shape
    rough = sum(clouds(width, height, 3 * 3**n, chance) * chance.uniform(0.3, 1) * 0.6**n for n in range(4))
    land = np.linspace(0, 1, height)[:, None] + chance.uniform(0.1, 0.6) * (rough - 0.7) > chance.uniform(0.35, 0.9)
    sky = clouds(width, height, 4, chance).clip(0) * chance.uniform(0, 60) + chance.uniform(0, 50)
    return np.where(land, cv2.add(ground, chance.uniform(0, 70)), sky).astype(np.uint8)


def photograph(hand: Hand, width: int, height: int) -> Ink:
    chance = hand.chance
    ground = hand.stock.photograph(chance)
    if outdoors := chance.random() < 0.45:
        ground = _under_a_sky(resized(ground, width, height), chance)
    tone = collage(hand, width, height, chance.choice([0, 0, 1, 2, 4]) or outdoors, ground)
    if chance.random() < 0.5:  # clip art is flat, and things are not
        texture = resized(hand.stock.photograph(chance), width, height)
        tone = faded(tone, 0.55 + texture / np.float32(280))
    tone = cv2.GaussianBlur(tone, (0, 0), chance.uniform(0.3, 1.5))
    levels = np.linspace(0, 1, 256) ** chance.uniform(0.5, 1.8) * chance.uniform(140, 225) + chance.uniform(5, 30)
    ink = cv2.LUT(tone, levels.astype(np.uint8))
    if chance.random() < 0.12:
        fill(mask := blank(width, height), oval(width / 2, height / 2, width / 2, height / 2))
        return np.minimum(ink, mask)
    return ink


def machine(hand: Hand, width: int, height: int) -> Ink:
    """Wheels, rods and boxes in thin lines, as a manual or a textbook of geometry has them."""
    chance, ink = hand.chance, blank(width, height)
    weight, size = chance.choice([1, 1, 1, 2]), np.array([width - 3, height - 3])
    for part in range(chance.choice([1, 2, 3, 5, 8, 14])):
        half = size / 2 * ([chance.uniform(0.1, 0.6), chance.uniform(0.1, 0.6)] if part else 1)
        middle = 1 + half + (size - 2 * half) * [chance.random(), chance.random()]
        kind = chance.choice([_wheel, _wheel, _solid, _solid, _figure, _curve, _rod] if part else _BODIES)
        kind(ink, middle, half, weight, chance)
    annotate(ink, hand, chance.choice([0, 1, 3, 6, 10]) * (min(width, height) > 60))
    return faded(ink, chance.uniform(0.55, 1.3))


def _wheel(ink: Ink, middle: np.ndarray, half: np.ndarray, weight: int, chance: random.Random) -> None:
    half = np.minimum(half, half.min() * chance.choice([1, 1, 1.6]))
    teeth = chance.randint(8, 50)
    rim = ring(0, half, 2 * teeth)
    rim[::2] *= chance.choice([1, 1, 0.88, 0.93])
    stroke(ink, rim + middle, weight, True)
    rings = sorted(chance.uniform(0.1, 0.85) for _ in range(chance.randint(1, 4)))
    for share in rings:
        stroke(ink, ring(middle, half * share), weight, True)
    for spoke in ring(0, half, chance.choice([0, 3, 4, 6, 12, 24]), chance.random()):
        stroke(ink, [spoke * rings[0] + middle, spoke * 0.9 + middle], weight * chance.choice([1, 1, 2]))
    if chance.random() < 0.3:
        fill(ink, ring(middle, half * min(0.3, rings[0])))


def _solid(ink: Ink, middle: np.ndarray, half: np.ndarray, weight: int, chance: random.Random) -> None:
    depth = half * [chance.uniform(-0.4, 0.4), chance.uniform(0.1, 0.4)]
    sides = chance.choice([4, 4, 4, 6, 32])
    face = ring(0, (half - abs(depth)) * (1.41 if sides == 4 else 1), sides, np.pi / 4 * (sides == 4)) + middle
    front, back = face + depth, (face - middle) * chance.choice([1, 1, 0.6]) + middle - depth
    stroke(ink, back, weight, True)
    for near, far in list(zip(front, back, strict=True))[:: 1 if chance.random() < 0.5 else max(1, sides // 4)]:
        stroke(ink, [near, far], weight)
    if chance.random() < 0.6:
        fill(ink, front, chance.choice([0, 0, 0, 70]))
    stroke(ink, front, weight, True)


def _figure(ink: Ink, middle: np.ndarray, half: np.ndarray, weight: int, chance: random.Random) -> None:
    rim = ring(middle, half)
    corners = rim[sorted(chance.sample(range(len(rim)), chance.randint(3, 7)))]
    stroke(ink, corners, weight, True)
    for _ in range(chance.randint(1, 5)):
        stroke(ink, [chance.choice(corners), (chance.choice(corners) + chance.choice(corners)) / 2], weight)
    if chance.random() < 0.4:
        stroke(ink, rim, weight, True)


def _curve(ink: Ink, middle: np.ndarray, half: np.ndarray, weight: int, chance: random.Random) -> None:
    outline = ring(0, half, 90)
    for share in np.linspace(1, 0.3, chance.randint(2, 5)):
        wobble = np.tile(clouds(45, 2, chance.randint(3, 12), chance)[0], 2) * chance.uniform(0.1, 0.5)
        stroke(ink, outline * (1 - wobble[:, None].clip(0)) * share + middle, weight, True)


def _rod(ink: Ink, middle: np.ndarray, half: np.ndarray, weight: int, chance: random.Random) -> None:
    half = half * chance.choice([(1, 0.12), (0.12, 1)])
    corners = ring(middle, half * 1.41, 4, np.pi / 4)
    fill(ink, corners, chance.choice([0, 0, 120, 255]))
    stroke(ink, corners, weight, True)


_BODIES = (_wheel, _solid, _solid, _figure, _curve)


def schematic(hand: Hand, width: int, height: int) -> Ink:
    """A plan, a circuit or an apparatus: boxes and rings, joined by straight lines and named."""
    chance, ink = hand.chance, blank(width, height)
    size, weight = np.array([width, height]), chance.choice([1, 1, 1, 2])
    places = [size * (chance.uniform(0.1, 0.9), chance.uniform(0.1, 0.9)) for _ in range(chance.randint(3, 12))]
    for number, place in enumerate(places[1:], 1):
        other = chance.choice(places[:number])
        for apart in range(0, 4 * chance.randint(1, 2), 4):
            stroke(ink, np.array([place, (place[0], other[1]), other]) + apart, weight)
    for place in places:
        half = np.minimum(np.minimum(place, size - place) - 1, size * [chance.uniform(0.03, 0.3) for _ in "xy"])
        boxed = chance.random() < 0.7
        outline = ring(place, half * 1.41, 4, np.pi / 4) if boxed else ring(place, half.min())
        fill(ink, outline, chance.choice([0, 0, 0, 0, 60, 200]))
        stroke(ink, outline, weight, True)
    annotate(ink, hand, chance.randint(0, 8) * (min(width, height) > 60))
    return ink


def atlas(hand: Hand, width: int, height: int) -> Ink:
    chance = hand.chance
    land = sum(clouds(width, height, 3 * 2**n, chance) * 0.5**n for n in range(chance.randint(2, 5)))
    levels = (np.asarray(land) * chance.uniform(1.5, 7)).astype(np.uint8)
    ink = np.maximum(cv2.Canny(levels, 1, 2), (levels % 3) * np.uint8(chance.choice([0, 0, 25, 50])))
    for _ in range(chance.choice([0, 3, 8, 30])):
        steps = np.cumsum([(chance.gauss(0, 1), chance.gauss(0, 1)) for _ in range(8)], 0).cumsum(0)
        stroke(ink, steps * width / 40 + (chance.uniform(0, width), chance.uniform(0, height)), chance.randint(1, 2))
    annotate(ink, hand, chance.randint(2, 8 + width * height // 4000))
    if chance.random() < 0.7:
        frame(ink, chance.randint(1, 3))
    return ink
