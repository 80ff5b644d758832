"""A strip is the picture of one line as the recogniser sees it. Training and reading both make it here."""

import numpy as np

# A line is scaled so that its em has this size, in the middle of a strip of this thickness.
EM_PX, STRIP_PX = 32, 40
# The recogniser has a column of features for each stride, and looks for a character's centre at each step.
STRIDE_PX, STEP_PX = 8, 2
# A strip with less contrast than this many grey levels is not stretched further, so that bare paper stays bare.
_MIN_CONTRAST = 40


def to_ink(grey: np.ndarray) -> np.ndarray:
    """Return the strip with paper at 0 and full ink at about 1, whatever the colours of its paper and ink."""
    levels = np.cumsum(np.bincount(grey.ravel(), minlength=256))
    dark, paper = np.searchsorted(levels, [0.015 * grey.size, 0.8 * grey.size])
    return ((np.float32(paper) - grey) / np.float32(max(paper - dark, _MIN_CONTRAST))).clip(-1, 1.5)
