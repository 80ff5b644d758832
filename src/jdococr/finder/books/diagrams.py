"""Line drawings: machines, schematics and maps."""

import random

import cv2
import numpy as np

from jdococr.finder.books.ink import Ink, blank, clouds, ellipse, fade, fill, frame, stroke
from jdococr.finder.books.lettering import BookStyle, annotate


def machine(style: BookStyle, width: int, height: int) -> Ink:
    """Draw wheels, rods and boxes in thin lines, as in a manual or a geometry textbook."""
    rng, ink = style.rng, blank(width, height)
    weight, size = rng.choice([1, 1, 1, 2]), np.array([width - 3, height - 3])
    bodies = [_wheel, _solid, _solid, _polygon, _curve]
    for part in range(rng.choice([1, 2, 3, 5, 8, 14])):
        half = size / 2 * ([rng.uniform(0.1, 0.6), rng.uniform(0.1, 0.6)] if part else 1)
        middle = 1 + half + (size - 2 * half) * [rng.random(), rng.random()]
        kind = rng.choice([_wheel, *bodies, _rod] if part else bodies)
        kind(ink, middle, half, weight, rng)
    annotate(ink, style, rng.choice([0, 1, 3, 6, 10]) * (min(width, height) > 60))
    return fade(ink, rng.uniform(0.55, 1.3))


def _wheel(ink: Ink, middle: np.ndarray, half: np.ndarray, weight: int, rng: random.Random) -> None:
    half = np.minimum(half, half.min() * rng.choice([1, 1, 1.6]))
    teeth = rng.randint(8, 50)
    rim = ellipse(0, half, 2 * teeth)
    rim[::2] *= rng.choice([1, 1, 0.88, 0.93])
    stroke(ink, rim + middle, weight, True)
    rings = sorted(rng.uniform(0.1, 0.85) for _ in range(rng.randint(1, 4)))
    for share in rings:
        stroke(ink, ellipse(middle, half * share), weight, True)
    for spoke in ellipse(0, half, rng.choice([0, 3, 4, 6, 12, 24]), rng.random()):
        stroke(ink, [spoke * rings[0] + middle, spoke * 0.9 + middle], weight * rng.choice([1, 1, 2]))
    if rng.random() < 0.3:
        fill(ink, ellipse(middle, half * min(0.3, rings[0])))


def _solid(ink: Ink, middle: np.ndarray, half: np.ndarray, weight: int, rng: random.Random) -> None:
    depth = half * [rng.uniform(-0.4, 0.4), rng.uniform(0.1, 0.4)]
    sides = rng.choice([4, 4, 4, 6, 32])
    face = ellipse(0, (half - abs(depth)) * (1.41 if sides == 4 else 1), sides, np.pi / 4 * (sides == 4)) + middle
    front, back = face + depth, (face - middle) * rng.choice([1, 1, 0.6]) + middle - depth
    stroke(ink, back, weight, True)
    for near, far in list(zip(front, back, strict=True))[:: 1 if rng.random() < 0.5 else max(1, sides // 4)]:
        stroke(ink, [near, far], weight)
    if rng.random() < 0.6:
        fill(ink, front, rng.choice([0, 0, 0, 70]))
    stroke(ink, front, weight, True)


def _polygon(ink: Ink, middle: np.ndarray, half: np.ndarray, weight: int, rng: random.Random) -> None:
    rim = ellipse(middle, half)
    corners = rim[sorted(rng.sample(range(len(rim)), rng.randint(3, 7)))]
    stroke(ink, corners, weight, True)
    for _ in range(rng.randint(1, 5)):
        stroke(ink, [rng.choice(corners), (rng.choice(corners) + rng.choice(corners)) / 2], weight)
    if rng.random() < 0.4:
        stroke(ink, rim, weight, True)


def _curve(ink: Ink, middle: np.ndarray, half: np.ndarray, weight: int, rng: random.Random) -> None:
    outline = ellipse(0, half, 90)
    for share in np.linspace(1, 0.3, rng.randint(2, 5)):
        wobble = np.tile(clouds(45, 2, rng.randint(3, 12), rng)[0], 2) * rng.uniform(0.1, 0.5)
        stroke(ink, outline * (1 - wobble[:, None].clip(0)) * share + middle, weight, True)


def _rod(ink: Ink, middle: np.ndarray, half: np.ndarray, weight: int, rng: random.Random) -> None:
    half = half * rng.choice([(1, 0.12), (0.12, 1)])
    corners = ellipse(middle, half * 1.41, 4, np.pi / 4)
    fill(ink, corners, rng.choice([0, 0, 120, 255]))
    stroke(ink, corners, weight, True)


def schematic(style: BookStyle, width: int, height: int) -> Ink:
    """Draw a plan, a circuit or an apparatus, as labelled boxes and circles that are joined by straight lines."""
    rng, ink = style.rng, blank(width, height)
    size, weight = np.array([width, height]), rng.choice([1, 1, 1, 2])
    nodes = [size * (rng.uniform(0.1, 0.9), rng.uniform(0.1, 0.9)) for _ in range(rng.randint(3, 12))]
    for number, node in enumerate(nodes[1:], 1):
        other = rng.choice(nodes[:number])
        for offset in range(0, 4 * rng.randint(1, 2), 4):
            stroke(ink, np.array([node, (node[0], other[1]), other]) + offset, weight)
    for node in nodes:
        half = np.minimum(np.minimum(node, size - node) - 1, size * [rng.uniform(0.03, 0.3) for _ in "xy"])
        boxed = rng.random() < 0.7
        outline = ellipse(node, half * 1.41, 4, np.pi / 4) if boxed else ellipse(node, half.min())
        fill(ink, outline, rng.choice([0, 0, 0, 0, 60, 200]))
        stroke(ink, outline, weight, True)
    annotate(ink, style, rng.randint(0, 8) * (min(width, height) > 60))
    return ink


def contour_map(style: BookStyle, width: int, height: int) -> Ink:
    rng = style.rng
    land = sum(clouds(width, height, 3 * 2**n, rng) * 0.5**n for n in range(rng.randint(2, 5)))
    levels = (np.asarray(land) * rng.uniform(1.5, 7)).astype(np.uint8)
    ink = np.maximum(cv2.Canny(levels, 1, 2), (levels % 3) * np.uint8(rng.choice([0, 0, 25, 50])))
    for _ in range(rng.choice([0, 3, 8, 30])):
        steps = np.cumsum([(rng.gauss(0, 1), rng.gauss(0, 1)) for _ in range(8)], 0).cumsum(0)
        stroke(ink, steps * width / 40 + (rng.uniform(0, width), rng.uniform(0, height)), rng.randint(1, 2))
    annotate(ink, style, rng.randint(2, 8 + width * height // 4000))
    if rng.random() < 0.7:
        frame(ink, rng.randint(1, 3))
    return ink
