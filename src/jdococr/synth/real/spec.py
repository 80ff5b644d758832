"""A page before it is set: frames in reading order, each with more text than may fit in it."""

from dataclasses import dataclass, field

from jdococr.layout.page import Box
from jdococr.synth.elements.page import Figure

TOP, BOTTOM, LEFT, RIGHT = "top", "bottom", "left", "right"


@dataclass(frozen=True)
class Span:
    text: str
    ruby: str = ""
    # "dots" for emphasis, or "mark" for the small number of a note.
    style: str = ""


@dataclass(frozen=True)
class Paragraph:
    role: str
    spans: tuple[Span, ...]
    scale: float = 1
    gothic: bool = False
    # In ems: of all its lines, and of the first against the rest.
    margin: float = 0
    indent: float = 0
    align: str = "justify"
    # In ems, before it.
    space: float = 0


@dataclass(frozen=True)
class TableSpec:
    rows: tuple[tuple[str, ...], ...]
    # "grid", "lines" or "shaded"; or "bars", in which the second cell of each row is the number at the end of a bar.
    style: str


@dataclass(frozen=True)
class Picture:
    figure: Figure


Item = Paragraph | TableSpec | Picture


@dataclass
class Frame:
    box: Box
    vertical: bool
    font_px: float
    items: list[Item]
    columns: int = 1
    leading: float = 1.75
    # A rule round it, a tint behind it, or white type on black: "ruled", "tinted" or "reversed".
    look: str = ""
    column_rule: bool = False
    # In ems, between characters.
    spacing: float = 0


@dataclass
class PageSpec:
    kind: str
    width: int
    height: int
    vertical: bool
    columns: int = 1
    frames: list[Frame] = field(default_factory=list)
    # Printed lines, as thin boxes.
    rules: list[Box] = field(default_factory=list)


def cut(box: Box, side: str, size: float, gap: float = 0) -> tuple[Box, Box]:
    """A strip off one side, and the rest."""
    x0, y0, x1, y1 = box
    return {
        TOP: (Box(x0, y0, x1, y0 + size), Box(x0, y0 + size + gap, x1, y1)),
        BOTTOM: (Box(x0, y1 - size, x1, y1), Box(x0, y0, x1, y1 - size - gap)),
        LEFT: (Box(x0, y0, x0 + size, y1), Box(x0 + size + gap, y0, x1, y1)),
        RIGHT: (Box(x1 - size, y0, x1, y1), Box(x0, y0, x1 - size - gap, y1)),
    }[side]


def plain(role: str, text: str, scale: float = 1, gothic: bool = False, align: str = "start") -> Paragraph:
    return Paragraph(role, (Span(text),), scale, gothic, align=align)
