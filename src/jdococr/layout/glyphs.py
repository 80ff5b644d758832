"""The input of layout analysis: single characters with their positions."""

from typing import NamedTuple

from jdococr.layout.boxes import Box

# A glyph's rotation is a number of clockwise quarter turns, or SKEWED for any other angle.
UPRIGHT, SIDEWAYS, UPSIDE_DOWN, UPWARDS, SKEWED = range(5)


class Tag(NamedTuple):
    """What a tagged PDF says about a piece of its text."""

    # This is BODY, HEADING or ARTIFACT.
    role: str
    # The pieces of one paragraph on one page share this number.
    block: int


class Glyph(NamedTuple):
    text: str
    # This is the em box that a typesetter would give the character, not the bounds of its ink.
    box: Box
    # The size and the weight mean the same as in `Line`.
    size: float
    weight: float
    rotation: int
    # This is true if the font is made for vertical writing. Other glyphs can still form a vertical line.
    vertical_font: bool
    # This is the white space that the source has before the glyph, or "".
    space_before: str
    # This is the probability that the text is right. It is below 1 only for a character that was read from an image.
    confidence: float = 1.0
    # This is the glyph's place in the file's own order. A character that was read from an image has none.
    order: int | None = None
    monospace: bool = False
    tag: Tag | None = None
