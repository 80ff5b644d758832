"""Statistics of a page's image: a hash, a thumbnail and the size of its characters."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from jdococr.pages.images import read_image
from jdococr.pages.page import Page

_THUMBNAIL_PX, _MAX_SIDE_PX = 32, 2400
# A page is cut into this many strips. Within a strip, lines that are skewed by a degree or two do not overlap.
_STRIPS = 16
# Ink is darker than the paper around it by at least this many grey levels, out of 255.
_MIN_CONTRAST = 24


@dataclass(frozen=True)
class ImageStats:
    size: tuple[int, int]
    # Images with equal pixels have equal hashes, whatever their file format.
    pixel_hash: bytes
    # This is a unit vector. Its dot product with that of a scaled or compressed copy is nearly 1.
    thumbnail: np.ndarray
    # This is the thickness of a line of the main text, or None if the page has no ink.
    character_px: float | None


PageImages = Sequence[tuple[Page, ImageStats]]


def image_stats(page: Page) -> ImageStats:
    grey = read_image(page).convert("L")
    thumbnail = np.asarray(grey.resize((_THUMBNAIL_PX, _THUMBNAIL_PX), Image.Resampling.BOX), np.float32).ravel()
    thumbnail = thumbnail - thumbnail.mean()
    pixel_hash = hashlib.sha1(repr(grey.size).encode() + grey.tobytes()).digest()
    return ImageStats(grey.size, pixel_hash, thumbnail / (np.linalg.norm(thumbnail) or 1), character_px(grey))


def character_px(grey: Image.Image) -> float | None:
    """Estimate the character size. In a strip cut across the lines, most bands of ink are one character thick."""
    factor = -(-max(grey.size) // _MAX_SIDE_PX)
    grey = grey.reduce(factor)
    background = grey.resize((12, 12), Image.Resampling.BOX).resize(grey.size, Image.Resampling.BILINEAR)
    darkness = np.asarray(background, np.int16) - np.asarray(grey)
    darkest = np.percentile(darkness[::2, ::2], 99.9)
    darkest = darkest if darkest >= _MIN_CONTRAST else darkness.max()
    if darkest < _MIN_CONTRAST:
        return None
    ink = darkness > 0.4 * darkest
    # Try both directions. In the wrong one, bands are parts of characters or runs of them, so their sizes vary more.
    _, thickness = max(_commonest_band(ink), _commonest_band(ink.T))
    return thickness * factor


def _commonest_band(ink: np.ndarray) -> tuple[float, float]:
    """Return the share of the ink that is in bands of about the commonest thickness, and that thickness."""
    amounts = np.add.reduceat(ink, range(0, ink.shape[1], -(-ink.shape[1] // _STRIPS)), axis=1, dtype=np.int32)
    amounts = np.pad(amounts.T, ((0, 0), (1, 1))).ravel()
    starts, ends = np.flatnonzero(np.diff(amounts > 0)).reshape(-1, 2).T
    total, lengths = amounts.cumsum(), ends - starts
    # Weight a band by its ink per row, and less if it is thin, so that neither pictures nor rules outweigh the text.
    weights = np.bincount(lengths, (total[ends] - total[starts]) / lengths * np.minimum(lengths, 8) ** 2).cumsum()
    sizes = np.arange(1, len(weights))
    low, high = np.ceil(sizes / 1.15).astype(int), np.minimum((sizes * 1.15).astype(int), len(weights) - 1)
    near = weights[high] - weights[low - 1]
    return float(near.max() / weights[-1]), float(sizes[near.argmax()])
