"""The paper's scan noise, which is a tint, grain, a slight skew, uneven light and blur."""

import random

import cv2
import numpy as np

from jdococr.synth.layout.boxes import Boxes, corners_of

_GRAIN_SIGMA = 5
# Light varies slowly, so it is computed on a small grid and then enlarged.
_LIGHT_GRID = 64


def scan_page(pixels: np.ndarray, boxes: Boxes, rng: random.Random) -> tuple[np.ndarray, Boxes]:
    tint = np.diag([rng.uniform(0.92, 0.97), rng.uniform(0.97, 0.99), 1])
    pixels = add_grain(cv2.transform(pixels, tint), 0, _GRAIN_SIGMA, rng)

    warp, size = _sample_skew(pixels.shape[1], pixels.shape[0], rng)
    border = rng.choice([rng.randint(235, 255), rng.randint(0, 30)])
    pixels = cv2.warpPerspective(pixels, warp, size, borderValue=(border,) * 3)
    # Box coordinates count from the edges of pixels, but OpenCV's count from their centres.
    boxes = boxes.warped(lambda points: cv2.perspectiveTransform(points[None] - 0.5, warp)[0] + 0.5)

    pixels = apply_light(pixels, cv2.cvtColor((255 * _sample_light(rng)).round().astype(np.uint8), cv2.COLOR_GRAY2BGR))
    return (cv2.GaussianBlur(pixels, (3, 3), 0) if rng.random() < 0.5 else pixels), boxes


def add_grain(pixels: np.ndarray, mean: float, sigma: float, rng: random.Random) -> np.ndarray:
    cv2.setRNGSeed(rng.getrandbits(31))
    grain = np.empty((len(pixels), pixels[0].size), np.int8)
    cv2.randn(grain, mean, sigma)
    return cv2.add(pixels, grain.reshape(pixels.shape), dtype=cv2.CV_8U)


def apply_light(pixels: np.ndarray, light: np.ndarray) -> np.ndarray:
    """Multiply the page by `light`, which is an image, of any size, of white paper under that light."""
    return cv2.multiply(pixels, cv2.resize(light, pixels.shape[1::-1]), scale=1 / 255)


def _sample_skew(width: int, height: int, rng: random.Random) -> tuple[np.ndarray, tuple[int, int]]:
    """Return a perspective transform, and an image size that holds the whole page after it."""
    corners = corners_of(np.array([[0, 0, width, height]], np.float32))[0]
    rotation = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(-1.5, 1.5), 1)
    inwards = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])
    moved = cv2.transform(corners[None], rotation)[0] + inwards * [[rng.uniform(-5, 10) for _ in "xy"] for _ in corners]
    moved -= moved.min(axis=0)
    new_width, new_height = np.ceil(moved.max(axis=0)).astype(int).tolist()
    return cv2.getPerspectiveTransform(corners, moved.astype(np.float32)), (new_width, new_height)


def _sample_light(rng: random.Random) -> np.ndarray:
    light = np.ones((_LIGHT_GRID, _LIGHT_GRID))
    for shape in ((1, -1), (-1, 1)):
        if rng.random() < 0.7:
            light *= np.linspace(rng.uniform(0.7, 0.9), 1, _LIGHT_GRID)[:: rng.choice([1, -1])].reshape(shape)
    if rng.random() < 1 / 3:
        squares = np.linspace(-1, 1, _LIGHT_GRID) ** 2
        light *= 1 - rng.uniform(0.2, 0.5) * np.add.outer(squares, squares) / 2
    return light
