"""A hash of 64 bits that rescaling, recompression and noise hardly change."""

import numpy as np
from PIL import Image

_SIDE = 32
_COSINES = np.cos(np.outer(np.arange(8), np.arange(_SIDE) + 0.5) * np.pi / _SIDE)


def perceptual_hash(grey: Image.Image) -> int:
    """Which of the lowest frequencies are above their median."""
    small = np.asarray(grey.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, reducing_gap=3), float)
    frequencies = _COSINES @ small @ _COSINES.T
    return int.from_bytes(np.packbits(frequencies > np.median(frequencies)).tobytes())
