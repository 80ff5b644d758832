"""A 64-bit perceptual hash, which rescaling, recompression and noise hardly change.

This does not use imagehash, which takes 0.3 s to import and gives other bits for most symmetric or blank crops.
"""

import numpy as np
from PIL import Image

_SIDE = 32
_COSINES = np.cos(np.outer(np.arange(8), np.arange(_SIDE) + 0.5) * np.pi / _SIDE)


def perceptual_hash(grey: Image.Image) -> int:
    """Return one bit for each of the 64 lowest DCT frequencies, which is set if it is above their median."""
    small = np.asarray(grey.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, reducing_gap=3), float)
    frequencies = _COSINES @ small @ _COSINES.T
    return int.from_bytes(np.packbits(frequencies > np.median(frequencies)).tobytes())
