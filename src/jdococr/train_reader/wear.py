"""What paper and a scanner do to ink, in microseconds, so that every training example can differ."""

import random

import cv2
import numpy as np

from jdococr.synth.noise.letterpress import noise


def scanned(cover: np.ndarray, em_px: float, max_blur_px: float, rng: random.Random) -> np.ndarray:
    """Return grey pixels of the same size, as if they had been scanned with `em_px` of this picture's 32."""
    height, width = cover.shape
    if rng.random() < 0.3:
        cover = cover * (1 - rng.uniform(0, 0.14) * (noise(cover.shape, rng.choice([2.2, 14]), rng) + 1.5)).clip(0.3, 1)
    if rng.random() < 0.25:  # The other side of the paper shows through.
        back = cv2.blur(np.roll(cover[:, ::-1], (rng.randrange(height), rng.randrange(width)), (0, 1)), (3, 3))
        cover = np.maximum(cover, back * rng.uniform(0.05, 0.28))
    if em_px < 32:
        cover = cv2.resize(cover, None, fx=em_px / 32, fy=em_px / 32, interpolation=cv2.INTER_AREA)
    if rng.random() < 0.35:
        cover = cv2.GaussianBlur(cover, (0, 0), rng.uniform(0.3, max_blur_px) * min(1, em_px / 32))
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
