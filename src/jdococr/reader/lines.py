"""The detector's map of a page becomes lines of text and printed rules."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

# The detector gives these numbers for each square cell. LINE is the logit that the middle of a line passes through the
# cell. The next four describe that line: is it vertical, is it white on black, the logarithm of its size, and how far
# off its middle is. The last two are the logits of a horizontal and of a vertical rule.
LINE, VERTICAL, REVERSED, SIZE, OFFSET, ROW_RULE, COLUMN_RULE = range(CHANNELS := 7)
CELL_PX = 4
# The detector is at its best when an em has this size. An offset is given in ems, times this scale.
BODY_EM_PX, OFFSET_SCALE = 14, 4
