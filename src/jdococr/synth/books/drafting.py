"""What a draughtsman rules: machines, schematics and maps."""

import random

import cv2
import numpy as np

from jdococr.synth.books.ink import Ink, blank, clouds, faded, fill, frame, ring, stroke
from jdococr.synth.books.lettering import Hand, annotate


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
