"""Which rows and columns of a page hold ink."""

import numpy as np

_CONTRAST = 24


def inked_lines(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, and for each column, whether it must stay."""
    grey = pixels.min(axis=2).astype(np.int16)
    ink = np.zeros(grey.shape, bool)
    ink[1:-1] |= np.abs(grey[2:] - grey[:-2]) > _CONTRAST
    ink[:, 1:-1] |= np.abs(grey[:, 2:] - grey[:, :-2]) > _CONTRAST
    return ink.max(axis=1), ink.max(axis=0)
