"""Reading 16-bit colour with Pillow, which has no mode for it. This changes the undocumented `tile` of a file."""

import re
import sys
from typing import Any

_DEEP = re.compile(r"RGB[AX]?;16[BLN]")
_OTHER_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


def has_16_bit_colour(image: Any) -> bool:
    """Return whether a file that is not yet decoded stores 16 bits for each colour."""
    return any(_DEEP.fullmatch(str(_raw_mode(tile))) for tile in image.tile[:1])


def use_low_bytes(image: Any) -> None:
    """Make Pillow decode the low byte of each sample, by giving it the wrong byte order."""
    mode = _raw_mode(image.tile[0])
    swapped = mode[:-1] + _OTHER_ORDER[mode[-1]]
    image.tile = [
        tile._replace(args=swapped if isinstance(tile.args, str) else (swapped, *tile.args[1:])) for tile in image.tile
    ]


def _raw_mode(tile: Any) -> Any:
    return tile.args[0] if isinstance(tile.args, tuple) and tile.args else tile.args
