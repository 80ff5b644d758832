"""Drawing functions for ink images, in which 0 is bare paper and 255 is solid black."""

import random

import cv2
import numpy as np
from numpy.typing import ArrayLike

Ink = np.ndarray


def blank(width: float, height: float) -> Ink:
    return np.zeros((max(2, int(height)), max(2, int(width))), np.uint8)


def resize(ink: Ink, width: float, height: float) -> Ink:
    size = max(1, int(width)), max(1, int(height))
    return cv2.resize(ink, size, interpolation=cv2.INTER_AREA if size[0] < 0.6 * ink.shape[1] else cv2.INTER_LINEAR)


def fit(ink: Ink, width: float, height: float) -> Ink:
    scale = min(width / ink.shape[1], height / ink.shape[0])
    return resize(ink, ink.shape[1] * scale, ink.shape[0] * scale)


def trim(ink: Ink) -> Ink:
    x, y, width, height = cv2.boundingRect((ink > 24).view(np.uint8))
    return ink[y : y + height, x : x + width] if width > 1 and height > 1 else ink


def overlap(page: Ink, part: Ink, x: float, y: float) -> tuple[Ink, Ink]:
    """Return views of the region that `page` and `part` share when the top left of `part` is at x, y."""
    left, top = int(x), int(y)
    part = part[max(0, -top) : max(0, len(page) - top), max(0, -left) : max(0, page.shape[1] - left)]
    left, top = max(0, left), max(0, top)
    return page[top : top + part.shape[0], left : left + part.shape[1]], part


def stamp(page: Ink, part: Ink, x: float, y: float) -> None:
    target, part = overlap(page, part, x, y)
    np.maximum(target, part, out=target)


def centre(page: Ink, part: Ink) -> None:
    stamp(page, part, (page.shape[1] - part.shape[1]) / 2, (len(page) - len(part)) / 2)


def stroke(ink: Ink, points: object, width: int = 1, closed: bool = False, tone: int = 255) -> None:
    cv2.polylines(ink, [_fixed_point(points)], closed, tone, width, cv2.LINE_AA, shift=3)


def fill(ink: Ink, points: object, tone: int = 255) -> None:
    cv2.fillPoly(ink, [_fixed_point(points)], tone, cv2.LINE_AA, shift=3)


def frame(ink: Ink, width: int = 1, inset: int = 0) -> None:
    offset = inset + width // 2
    cv2.rectangle(ink, (offset, offset), (ink.shape[1] - 1 - offset, len(ink) - 1 - offset), 255, width)


def ellipse(middle: ArrayLike, radii: ArrayLike, points: int = 48, angle: float = 0) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, points, endpoint=False) + angle
    return np.asarray(np.stack([np.cos(angles), np.sin(angles)], 1) * radii + middle)


def clouds(width: int, height: int, cells: int, rng: random.Random) -> np.ndarray:
    """Return smooth noise with values from about 0 to 1."""
    grid = np.random.default_rng(rng.getrandbits(32)).random((max(2, cells * height // width), cells), np.float32)
    return cv2.resize(grid, (width, height), interpolation=cv2.INTER_CUBIC)


def fade(ink: Ink, strength: float | np.ndarray) -> Ink:
    return (ink * np.clip(strength, 0, 1)).astype(np.uint8)


def rotate(ink: Ink, degrees: float) -> Ink:
    side = int(np.hypot(*ink.shape)) + 1
    matrix = cv2.getRotationMatrix2D((ink.shape[1] / 2, len(ink) / 2), degrees, 1)
    matrix[:, 2] += (side - ink.shape[1]) / 2, (side - len(ink)) / 2
    return trim(cv2.warpAffine(ink, matrix, (side, side)))


def _fixed_point(points: object) -> np.ndarray:
    return (np.asarray(points, float) * 8).astype(np.int32)
