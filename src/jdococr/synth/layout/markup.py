"""A page as HTML. Each character gets a font that can draw it, so the browser never chooses a fallback itself."""

import html
import random
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from statistics import mode

from jdococr.fonts.font import Font
from jdococr.synth.elements.page import Elements, Figure
from jdococr.synth.layout.style import Style
from jdococr.synth.texts.aozora import GETA

# This matches a character with its combining marks. `stage.html` measures characters by the same rule.
_CLUSTER = r"\S[\u0300-\u036f\u3099\u309a\uff9e\uff9f]*"
# This matches a number or an acronym that is not part of a word, a decimal or a longer number.
_ALONE = r"(?<![A-Za-z0-9])(?<![0-9][.,:/])(?<![ -~] )({})(?![A-Za-z0-9]|[.,:/][0-9]| [A-Za-z0-9])"
_HORIZONTAL, _UPRIGHT, _STACKED = (
    re.compile(rf"{upright}|{_CLUSTER}|\s")
    for upright in ("((?!))", _ALONE.format("[0-9]{1,3}"), _ALONE.format("[0-9]{1,4}|(?<![!-~])[A-Z]{1,4}(?![!-~])"))
)
# Dialogue and bullets start at the margin.
UNINDENTED = tuple("「『（【〔・●○■")


@dataclass(frozen=True)
class TextBlock:
    """A title, paragraph or caption."""

    role: str
    # A cell is the unit that the browser measures. It is one character, or digits that share one square.
    cells: tuple[str, ...]
    # Each cell has one font name.
    fonts: tuple[str, ...]
    vertical: bool
    font_px: float
    spans: bool
    # This is the index of the block's frame, on a page that has several.
    frame: int = 0
    # The cells of such a block are listed as the browser sets them, and are read from the last to the first.
    from_right: bool = False

    @cached_property
    def font(self) -> str:
        """Return the font of most of the block's letters."""
        return mode([name for cell, name in zip(self.cells, self.fonts, strict=True) if cell.isalpha()] or self.fonts)


@dataclass
class Markup:
    html: str = ""
    # These are the elements as the page shows them, and the label is made from them.
    elements: Elements = field(default_factory=lambda: Elements(None, ()))
    blocks: list[TextBlock] = field(default_factory=list)
    fonts: set[Font] = field(default_factory=set)
    # No font can draw these characters, so the page and its label both show 〓 for them.
    replaced: str = ""
    # This is true if marks that are not in the label are red, so the screenshot must be in colour.
    keep_colour: bool = False


def family(font: Font) -> str:
    """Return a CSS family name that no installed font has, and that needs no quoting."""
    return "f" + font.name.encode(errors="replace").hex()


def typeset(elements: Elements, style: Style, fonts: Sequence[Font], rng: random.Random) -> Markup:
    """Build the page's HTML. `fonts` is the page's main font, followed by its fallbacks."""
    markup = Markup(fonts={fonts[0]})

    def add_block(role: str, text: str, vertical: bool, font_px: float, spans: bool = False) -> tuple[str, str]:
        block = TextBlock(role, (), (), vertical, font_px, spans)
        shown, inner, block = text_to_html(markup, text, fonts, block, style.stacked)
        markup.blocks.append(block)
        return shown, inner

    parts, title = [], None
    shown: list[str | Figure] = []
    if elements.title:
        title_px = round(style.font_px * style.title_scale)
        title, inner = add_block("title", elements.title, style.vertical, title_px, spans=True)
        align = "center" if style.title_centred else "start"
        parts.append(f'<h1 style="font-size:{title_px}px;text-align:{align}">{inner}</h1>')
    for block in elements.blocks:
        if isinstance(block, str):
            text, inner = add_block("paragraph", block, style.vertical, style.font_px)
            parts.append(f"<p{' class=indented' * (style.indent and not text.startswith(UNINDENTED))}>{inner}</p>")
            shown.append(text)
        else:
            fit = style.fit(block, rng)
            text, inner = add_block("caption", block.caption, fit.vertical_caption, style.caption_px, fit.spans)
            classes = "spanning " * fit.spans + "under" * (style.vertical and not fit.vertical_caption)
            parts.append(
                f'<figure class="{classes}" style="--width:{fit.width}px;--height:{fit.height}px">'
                f"<div><span class=picture></span><figcaption>{inner}</figcaption></div></figure>"
            )
            shown.append(replace(block, caption=text))
    rules = {
        "writing-mode": "vertical-rl" if style.vertical else "horizontal-tb",
        "inline-size": f"{style.extent_px}px",
        "padding": f"{style.padding_px}px",
        "font": f"{style.font_px}px/{round(style.font_px * style.line_height)}px {family(fonts[0])}",
        "color": f"rgb({style.ink},{style.ink},{style.ink})",
        "column-count": style.columns if style.columns > 1 else "auto",
        "column-gap": f"{style.gap_px}px",
        "column-rule": "1px solid #ccc" if style.column_rule else "none",
        "--spacing": f"{style.spacing_em}em",
        "--caption": f"{style.caption_px}px",
    }
    declarations = ";".join(f"{name}:{value}" for name, value in rules.items())
    markup.html = f'<main style="{declarations}">{"".join(parts)}</main>'
    markup.elements = Elements(title, tuple(shown))
    return markup


def text_to_html(
    markup: Markup, text: str, fonts: Sequence[Font], block: TextBlock, stacked: bool
) -> tuple[str, str, TextBlock]:
    """Return the text as it is shown, its HTML, and `block` with its cells added. Add its fonts to `markup`."""
    font_of_cell: dict[str, Font | None] = {}
    cells: list[tuple[str, Font, bool]] = []
    for cell, upright in _split_cells(text, _HORIZONTAL if not block.vertical else _STACKED if stacked else _UPRIGHT):
        if cell not in font_of_cell:
            font_of_cell[cell] = fonts[0] if cell.isspace() else _font_for(cell, fonts, block.vertical)
        if (font := font_of_cell[cell]) is None:
            markup.replaced += cell
            cell, font = GETA, _font_for(GETA, fonts, block.vertical) or fonts[-1]
        cells.append((cell, font, upright))
    parts = []
    for font, run in groupby(cells, lambda cell: cell[1]):
        inner = "".join(f"<b>{cell}</b>" if upright else html.escape(cell) for cell, _, upright in run)
        parts.append(inner if font is fonts[0] else f'<span style="font-family:{family(font)}">{inner}</span>')
        markup.fonts.add(font)
    visible = tuple(cell for cell, _, _ in cells if not cell.isspace())
    names = tuple(font.name for cell, font, _ in cells if not cell.isspace())
    block = replace(block, cells=block.cells + visible, fonts=block.fonts + names)
    return "".join(cell for cell, _, _ in cells), "".join(parts), block


def _split_cells(text: str, pattern: re.Pattern[str]) -> Iterator[tuple[str, bool]]:
    """Yield each cell and whether it is upright. Up to three digits share a square; years and acronyms are stacked."""
    for match in pattern.finditer(text):
        if match[1] and (len(match[1]) > 3 or match[1].isalpha()):
            yield from ((character, True) for character in match[1])
        else:
            yield match[0], bool(match[1])


def _font_for(cell: str, fonts: Sequence[Font], vertical: bool) -> Font | None:
    """Return the first font that draws the cell, or None."""
    # Right-to-left letters would be out of reading order, and a lone combining mark has no position of its own.
    if unicodedata.bidirectional(cell[0]) in ("R", "AL", "AN") or unicodedata.category(cell[0])[0] == "M":
        return None
    return next((font for font in fonts if all(font.draws(part, vertical) for part in characters_of(cell))), None)


def characters_of(cell: str) -> list[str]:
    return list(cell) if cell.isascii() else [cell]
