"""Worn and unevenly inked metal type. The noise is cut from fields made once, which takes microseconds."""

import random
from functools import cache

import cv2
import numpy as np

EM_PX, _FIELD_PX = 48, 1024


@cache
def _field(grain_px: float) -> np.ndarray:
    field = np.random.default_rng(round(10 * grain_px)).standard_normal((_FIELD_PX, _FIELD_PX), np.float32)
    field = cv2.GaussianBlur(field, (0, 0), grain_px) if grain_px else field
    return np.asarray(field / field.std())


def noise(shape: tuple[int, ...], grain_px: float, rng: random.Random) -> np.ndarray:
    """Return noise with a standard deviation of 1, whose spots are about `grain_px` in radius."""
    field = _field(grain_px)
    if max(shape) > _FIELD_PX:
        field = np.pad(field, [(0, max(0, side + 256 - _FIELD_PX)) for side in shape], "reflect")
    y, x = (rng.randrange(room - side + 1) for room, side in zip(field.shape, shape, strict=True))
    return field[y : y + shape[0], x : x + shape[1]]


def worn(ink: np.ndarray, strength: float, rng: random.Random) -> np.ndarray:
    """Return the share of each pixel that is inked, after strokes have swollen, thinned and broken.

    `ink` runs from 0 for bare paper to 255, and has `EM_PX` pixels to a character.
    """
    cover = cv2.GaussianBlur(ink.astype(np.float32) / 255, (0, 0), rng.uniform(0.5, 0.7 + 0.7 * strength))
    # A low threshold is a heavy impression, and a high one loses the hairlines.
    threshold = 0.42 + rng.triangular(-0.33, 0.2, -0.05) * (0.5 + 0.5 * strength)
    threshold = (threshold + noise(ink.shape, 14, rng) * (0.11 * strength * rng.random())).clip(0.1, 0.66)
    cover *= 1 + noise(ink.shape, rng.choice([0.8, 1.3, 2.2]), rng) * (0.26 * strength * rng.random())
    if rng.random() < 0.3 * strength:  # The type is chipped, or the ink has not taken.
        cover *= noise(ink.shape, rng.choice([1.3, 2.2]), rng) < rng.uniform(1.3, 2.4)
    if rng.random() < 0.3 * strength:
        cover += noise(ink.shape, rng.choice([0.8, 1.3, 2.2]), rng) > rng.uniform(2.6, 3.6)
    return ((cover - threshold) * rng.uniform(5, 12) + 0.5).clip(0, 1)


def letterpress(page: np.ndarray, font_px: float, rng: random.Random) -> np.ndarray:
    """Return a grey page as if it had been printed from old type. No character moves."""
    ink = cv2.resize(255 - page, None, fx=EM_PX / font_px, fy=EM_PX / font_px, interpolation=cv2.INTER_CUBIC)
    cover = cv2.resize(worn(ink, rng.uniform(0.3, 0.9), rng), page.shape[::-1], interpolation=cv2.INTER_AREA)
    # At this size a hairline is faint already, so some of the ink always stays, and no character is lost.
    return 255 - np.maximum(255 * cover, 0.45 * (255 - page)).astype(np.uint8)
