"""The parts of a page before it is rendered."""

from dataclasses import dataclass

from jdococr.layout.boxes import Box
from jdococr.synth.elements.page import Figure

TOP, BOTTOM, LEFT, RIGHT = "top", "bottom", "left", "right"


@dataclass(frozen=True)
class Span:
    text: str
    ruby: str = ""
    # The style is "dots" for emphasis, or "mark" for the small number that refers to a note.
    style: str = ""


@dataclass(frozen=True)
class Paragraph:
    role: str
    spans: tuple[Span, ...]
    scale: float = 1
    gothic: bool = False
    # Both are in ems. The margin applies to all lines, and the indent moves the first line relative to the rest.
    margin: float = 0
    indent: float = 0
    align: str = "justify"
    # This is the space before the paragraph, in ems.
    space: float = 0
    # A single horizontal line may run from the right, as heads did before 1946.
    from_right: bool = False


@dataclass(frozen=True)
class TableSpec:
    rows: tuple[tuple[str, ...], ...]
    # The style is "grid", "lines", "shaded" or "bars". With "bars", each row's second cell is the value of a bar.
    style: str


Item = Paragraph | TableSpec | Figure


@dataclass
class Frame:
    box: Box
    vertical: bool
    font_px: float
    items: list[Item]
    columns: int = 1
    leading: float = 1.75
    # This may be "ruled" for a border, "tinted" for a tinted background, or "reversed" for white text on black.
    decoration: str = ""
    column_rule: bool = False
    # This is the space between characters, in ems.
    spacing: float = 0


def split_box(box: Box, side: str, size: float, gap: float = 0) -> tuple[Box, Box]:
    """Split the box into a strip along one side, and the rest."""
    x0, y0, x1, y1 = box
    return {
        TOP: (Box(x0, y0, x1, y0 + size), Box(x0, y0 + size + gap, x1, y1)),
        BOTTOM: (Box(x0, y1 - size, x1, y1), Box(x0, y0, x1, y1 - size - gap)),
        LEFT: (Box(x0, y0, x0 + size, y1), Box(x0 + size + gap, y0, x1, y1)),
        RIGHT: (Box(x1 - size, y0, x1, y1), Box(x0, y0, x1 - size - gap, y1)),
    }[side]


def plain(role: str, text: str, scale: float = 1, gothic: bool = False, align: str = "start") -> Paragraph:
    return Paragraph(role, (Span(text),), scale, gothic, align=align)
