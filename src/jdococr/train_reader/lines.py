"""The recogniser's training data: strips of generated lines, with each character's class and place."""

import random

import cv2
import numpy as np

from jdococr.finder.books.ink import Ink, stamp
from jdococr.reader.strips import EM_PX, STRIP_PX
from jdococr.synth.noise.letterpress import noise, worn
from jdococr.train_reader.faces import EM, Faces
from jdococr.train_reader.typesetting import BAND, Placed, draw_style, set_line
from jdococr.train_reader.wear import scanned
from jdococr.train_reader.wording import Wording

WINDOW_PX = 384
_TURNED_SHARE = 0.015
# A strip's grey pixels run along x, as in `typesetting`.
Strip = tuple[np.ndarray, list[Placed]]


def generated_strip(faces: Faces, wording: Wording, vertical: bool, rng: random.Random) -> Strip:
    style = draw_style(faces, vertical, rng.random() < (0.66 if vertical else 0.22), rng)
    # The detector's estimate of the size is not exact, and newspapers flatten their type.
    across = EM_PX / EM * rng.triangular(0.84, 1.14, 1)
    along = across * (rng.uniform(0.93, 1.07) if rng.random() < 0.85 else rng.uniform(0.72, 1.2))
    length, turns = round(WINDOW_PX / along), rng.randint(1, 3) if rng.random() < _TURNED_SHARE else 0
    ink, placed = set_line(faces, wording, style, length, rng, turns)
    if rng.random() < 0.3 and len(placed) > 3:
        placed = _end_line(ink, placed, rng)
    _add_surroundings(ink, placed, rng)
    strength = rng.uniform(0.4, 1) if style.old else rng.choice([0, 0, 0.3, 0.7])
    ink = _wavy(ink, style.unevenness, rng)
    cover = worn(ink, strength, rng) if strength else ink.astype(np.float32) / 255
    top = round((BAND - STRIP_PX / across) / 2) if STRIP_PX / across < BAND else 0
    cover = cv2.resize(cover[top : BAND - top], (WINDOW_PX, STRIP_PX), interpolation=cv2.INTER_AREA)
    em_px = rng.choices([32, rng.uniform(19, 32), rng.uniform(12 if strength < 0.5 else 15, 19)], [50, 36, 14])[0]
    along = WINDOW_PX / length
    return scanned(cover, em_px, 1.45, rng), [
        Placed(label, centre * along, size * along) for label, centre, size in placed
    ]


def _end_line(ink: Ink, placed: list[Placed], rng: random.Random) -> list[Placed]:
    """Make the line start or end within the strip, often at a page's frame. Return the characters that are left."""
    count, side = rng.randint(1, 2), rng.choice([-1, 1])
    _, centre, size = placed[-side * count]
    edge = max(0, round(centre - size / 2))
    ink[:, slice(edge) if side < 0 else slice(edge, None)] = 0
    for _ in range(rng.choice([0, 0, 1, 2])):
        width = rng.choice([1, 2, 3, rng.randint(4, 14)])
        edge += side * round(width / 2 + EM * rng.uniform(0.1, 0.45))
        cv2.line(ink, (edge, 0), (edge + rng.randint(-2, 2), BAND), 255, width)
    return placed[count:] if side < 0 else placed[:-count]


def _add_surroundings(ink: Ink, placed: list[Placed], rng: random.Random) -> None:
    """Add what a strip shows of ruby, emphasis marks, rules and the next lines."""
    line, length, margin = ink.copy(), ink.shape[1], (BAND - EM) // 2
    side = rng.choice([-1, 1])
    if rng.random() < 0.25:
        ruby = cv2.resize(line[margin:-margin], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        for x in (0, length // 2):
            stamp(ink, ruby, x, BAND / 2 + side * EM * rng.uniform(0.66, 0.8) - EM / 4)
    elif rng.random() < 0.1:
        radius, thickness, y = rng.randint(4, 10), rng.choice([-1, 2]), BAND / 2 + side * EM * rng.uniform(0.48, 0.58)
        for _, centre, _ in placed:
            cv2.circle(ink, (round(centre), round(y + side * radius)), radius, 255, thickness, cv2.LINE_AA)
    if rng.random() < 0.15:
        y, (start, end) = round(BAND / 2 + side * EM * rng.uniform(0.47, 0.65)), rng.choices(range(-300, 900), k=2)
        cv2.line(ink, (start, y), (end, y + rng.randint(-2, 2)), 255, rng.randint(1, 4))
    if rng.random() < 0.15:
        pitch = EM * rng.uniform(1, 1.2)
        for y in (-pitch, pitch):
            stamp(ink, np.roll(line, rng.randrange(length), 1), 0, y)
    if rng.random() < 0.12 and placed:  # A table's rule crosses the line between two characters.
        _, centre, size = rng.choice(placed)
        x = round(centre + rng.choice([-1, 1]) * size / 2)
        if size >= EM:
            cv2.line(ink, (x, 0), (x, BAND), 255, rng.randint(1, 3))


def _wavy(ink: Ink, unevenness: float, rng: random.Random) -> Ink:
    """Let the line drift off the strip's middle, and bend its strokes into shapes that no font has."""
    height, width = ink.shape
    drift = np.linspace(rng.triangular(-5, 5), rng.triangular(-5, 5), width, dtype=np.float32)
    bend, grain_px = unevenness * rng.uniform(0.2, 1.3), rng.choice([5, 8, 8])
    xs = np.arange(width, dtype=np.float32) + bend * noise(ink.shape, grain_px, rng)
    ys = np.arange(height, dtype=np.float32)[:, None] + drift + bend * noise(ink.shape, grain_px, rng)
    return cv2.remap(ink, xs, ys, cv2.INTER_LINEAR)
