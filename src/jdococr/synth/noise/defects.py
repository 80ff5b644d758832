"""The defects of photocopies. Each takes a strength from 0 to 1, and moves nothing on the page."""

import random
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from jdococr.synth.noise.scan import add_grain


def show_through(pixels: np.ndarray, strength: float, rng: random.Random, back: np.ndarray | None = None) -> np.ndarray:
    """Let the back of the paper show through, mirrored and blurred. If no back is given, it is this page itself."""
    back = np.roll((pixels if back is None else back)[:, ::-1], [rng.randint(5, 40) for _ in "yx"], (0, 1))
    back = cv2.GaussianBlur(back, (0, 0), 1.4)
    back = cv2.convertScaleAbs(back, alpha=0.33 * strength, beta=255 * (1 - 0.33 * strength))
    return cv2.multiply(pixels, back, scale=1 / 255)


def _low_resolution(pixels: np.ndarray, strength: float, rng: random.Random) -> np.ndarray:
    size = np.array(pixels.shape[1::-1])
    small = cv2.resize(pixels, np.ceil(size * (1 - 0.6 * strength)).astype(int), interpolation=cv2.INTER_AREA)
    return cv2.resize(small, size, interpolation=cv2.INTER_CUBIC)


def _grain(pixels: np.ndarray, strength: float, rng: random.Random) -> np.ndarray:
    return add_grain(pixels, -12 * strength, 16 * strength, rng)


def _binarised(pixels: np.ndarray, strength: float, rng: random.Random) -> np.ndarray:
    """Imitate a fax: strokes swell or thin, and specks appear. The threshold keeps the thinnest strokes."""
    grey = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
    offset = 30 + rng.uniform(-14, 10) * strength
    binary = cv2.adaptiveThreshold(grey, 255, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY, 31, offset)
    binary[grey < 90] = 0
    for _ in range(int(120 * strength)):
        cv2.circle(binary, (rng.randrange(grey.shape[1]), rng.randrange(len(grey))), rng.randint(0, 1), 0, -1)
    return binary


def _jpeg(pixels: np.ndarray, strength: float, rng: random.Random) -> np.ndarray:
    file = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, round(70 - 58 * strength)])[1]
    return np.asarray(cv2.imdecode(file, cv2.IMREAD_UNCHANGED))


# The defects are applied in this order.
DEFECTS: dict[str, Callable[[np.ndarray, float, random.Random], np.ndarray]] = {
    "show_through": show_through,
    "low_resolution": _low_resolution,
    "grain": _grain,
    "binarised": _binarised,
    "jpeg": _jpeg,
}
# If a character has fewer pixels on a side than this, a dense kanji can no longer be read.
_MIN_LEGIBLE_PX = 11


def with_defects(pixels: np.ndarray, strengths: dict[str, float], rng: random.Random) -> np.ndarray:
    for name, defect in DEFECTS.items():
        pixels = defect(pixels, strengths[name], rng) if strengths.get(name) else pixels
    return pixels


def sample_defects(fonts_px: Sequence[float], rng: random.Random) -> dict[str, float]:
    """Choose one to three defects and their strengths, so that the page's smallest font stays legible."""
    names = rng.sample(list(DEFECTS), rng.choice([1, 2, 2, 3]))
    strengths = {name: rng.uniform(0.3, 1) for name in DEFECTS if name in names}
    if "low_resolution" in strengths:
        min_px = _MIN_LEGIBLE_PX * (1.4 if "binarised" in strengths else 1)
        strengths["low_resolution"] *= min(1, max(0.15, (1 - min_px / min(fonts_px, default=30)) / 0.6))
    return strengths
