"""The private part of freetype-py that training the reader uses."""

from typing import Any

import numpy as np


def bitmap_pixels(bitmap: Any) -> np.ndarray:
    """Copy a rendered glyph. The public `buffer` builds a Python list, which takes longer than the rendering."""
    return np.ctypeslib.as_array(bitmap._FT_Bitmap.buffer, (bitmap.rows, bitmap.pitch))[:, : bitmap.width].copy()
