"""What printing, age and scanning do to ink. The noise is cut from fields made once, which takes microseconds."""

import random
from functools import cache

import cv2
import numpy as np

from jdococr.finder.books.ink import Ink

_FIELD_PX = 1024


@cache
def _field(grain_px: float) -> np.ndarray:
    field = np.random.default_rng(round(10 * grain_px)).standard_normal((_FIELD_PX, _FIELD_PX), np.float32)
    field = cv2.GaussianBlur(field, (0, 0), grain_px) if grain_px else field
    return np.asarray(field / field.std())


def noise(shape: tuple[int, ...], grain_px: float, rng: random.Random) -> np.ndarray:
    """Return noise with a standard deviation of 1, whose spots are about `grain_px` in radius."""
    y, x = (rng.randrange(_FIELD_PX - side + 1) for side in shape)
    return _field(grain_px)[y : y + shape[0], x : x + shape[1]]


def worn(ink: Ink, strength: float, rng: random.Random) -> np.ndarray:
    """Return the share of each pixel that is inked, after strokes have swollen, thinned and broken."""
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


def scanned(cover: np.ndarray, em_px: float, rng: random.Random) -> np.ndarray:
    """Return grey pixels of the same size, as if they had been scanned with `em_px` of this picture's 32."""
    height, width = cover.shape
    if rng.random() < 0.3:
        cover = cover * (1 - rng.uniform(0, 0.14) * (noise(cover.shape, rng.choice([2.2, 14]), rng) + 1.5)).clip(0.3, 1)
    if rng.random() < 0.25:  # The other side of the paper shows through.
        back = cv2.blur(np.roll(cover[:, ::-1], (rng.randrange(height), rng.randrange(width)), (0, 1)), (3, 3))
        cover = np.maximum(cover, back * rng.uniform(0.05, 0.28))
    if em_px < 32:
        cover = cv2.resize(cover, None, fx=em_px / 32, fy=em_px / 32, interpolation=cv2.INTER_AREA)
    if rng.random() < 0.3:
        cover = cv2.GaussianBlur(cover, (0, 0), rng.uniform(0.3, 1.0) * min(1, em_px / 32))
    if 19 < em_px < 32 and rng.random() < 0.25:  # A fax or an office scanner keeps only black and white.
        cover = (cover + 0.05 * noise(cover.shape, 0, rng) > rng.uniform(0.22, 0.45)).astype(np.float32)
    paper = rng.choice([255, rng.uniform(150, 255)])
    contrast = paper * rng.choice([1, rng.uniform(0.35, 1)])
    grey = paper - contrast * cover
    if rng.random() < 0.5:
        grey += noise(grey.shape, rng.choice([0, 0, 0.8, 2.2]), rng) * (contrast * rng.uniform(0, 0.06))
    pixels = grey.clip(0, 255).astype(np.uint8)
    if rng.random() < 0.35:
        file = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, rng.randint(25 if em_px > 18 else 55, 90)])[1]
        pixels = np.asarray(cv2.imdecode(file, cv2.IMREAD_GRAYSCALE))
    return cv2.resize(pixels, (width, height), interpolation=rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC]))
