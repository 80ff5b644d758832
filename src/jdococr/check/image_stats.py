"""What one decoding of a page's image tells: what it looks like, and how large its characters are."""

import hashlib
from dataclasses import dataclass

import numpy as np
from PIL import Image

from jdococr.pages.images import read_image
from jdococr.pages.page import Page

_SKETCH_PX, _WORKING_PX = 32, 2400
# Across so much of a page, a line that is a degree or two askew still stands apart from the next.
_STRIPS = 16
# Levels of 255 between ink and the paper around it.
_MIN_CONTRAST = 24


@dataclass(frozen=True)
class ImageStats:
    size: tuple[int, int]
    # Equal for equal pixels, in whatever file.
    fingerprint: bytes
    # Of unit length. Its product with that of a copy, scaled or compressed, is nearly 1.
    sketch: np.ndarray
    # The thickness of a line of the main text. None where there is no ink.
    character_px: float | None


def glance(page: Page) -> ImageStats:
    grey = read_image(page).convert("L")
    sketch = np.asarray(grey.resize((_SKETCH_PX, _SKETCH_PX), Image.Resampling.BOX), np.float32).ravel()
    sketch = sketch - sketch.mean()
    fingerprint = hashlib.sha1(repr(grey.size).encode() + grey.tobytes()).digest()
    return ImageStats(grey.size, fingerprint, sketch / (np.linalg.norm(sketch) or 1), character_px(grey))


def character_px(grey: Image.Image) -> float | None:
    """Cut into strips across the lines, a page shows bands of ink, and most of them are a character thick."""
    factor = -(-max(grey.size) // _WORKING_PX)
    grey = grey.reduce(factor)
    paper = grey.resize((12, 12), Image.Resampling.BOX).resize(grey.size, Image.Resampling.BILINEAR)
    darkness = np.asarray(paper, np.int16) - np.asarray(grey)
    darkest = np.percentile(darkness[::2, ::2], 99.9)
    darkest = darkest if darkest >= _MIN_CONTRAST else darkness.max()
    if darkest < _MIN_CONTRAST:
        return None
    ink = darkness > 0.4 * darkest
    # Along a line, the bands are parts of characters or runs of them, and agree less with each other.
    _, thickness = max(_usual_band(ink), _usual_band(ink.T))
    return thickness * factor


def _usual_band(ink: np.ndarray) -> tuple[float, float]:
    """How much of the ink is in bands of about one thickness, and that thickness."""
    amounts = np.add.reduceat(ink, range(0, ink.shape[1], -(-ink.shape[1] // _STRIPS)), axis=1, dtype=np.int32)
    amounts = np.pad(amounts.T, ((0, 0), (1, 1))).ravel()
    starts, ends = np.flatnonzero(np.diff(amounts > 0)).reshape(-1, 2).T
    total, lengths = amounts.cumsum(), ends - starts
    # A picture has much ink, and a rule little thickness. By its ink for each row, neither outweighs the text.
    weights = np.bincount(lengths, (total[ends] - total[starts]) / lengths * np.minimum(lengths, 8) ** 2).cumsum()
    sizes = np.arange(1, len(weights))
    near = (
        weights[np.minimum((sizes * 1.15).astype(int), len(weights) - 1)]
        - weights[np.ceil(sizes / 1.15).astype(int) - 1]
    )
    return float(near.max() / weights[-1]), float(sizes[near.argmax()])
