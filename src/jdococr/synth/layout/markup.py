"""A page as HTML. Each character gets a font that truly draws it, so the browser never picks one itself."""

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

# A character with the marks that sit on it. `stage.html` measures by the same rule.
_CLUSTER = r"\S[\u0300-\u036f\u3099\u309a\uff9e\uff9f]*"
# A number or an acronym that stands alone: not part of a word, a decimal or a longer number.
_ALONE = r"(?<![A-Za-z0-9])(?<![0-9][.,:/])(?<![ -~] )({})(?![A-Za-z0-9]|[.,:/][0-9]| [A-Za-z0-9])"
_LEVEL, _UPRIGHT, _STACKED = (
    re.compile(rf"{upright}|{_CLUSTER}|\s")
    for upright in ("((?!))", _ALONE.format("[0-9]{1,3}"), _ALONE.format("[0-9]{1,4}|(?<![!-~])[A-Z]{1,4}(?![!-~])"))
)
# Dialogue and bullets start at the margin.
UNINDENTED = tuple("「『（【〔・●○■")


@dataclass(frozen=True)
class TextBlock:
    """A title, paragraph or caption."""

    role: str
    # What is measured: a character, or digits that share one square.
    cells: tuple[str, ...]
    # The font of each cell.
    fonts: tuple[str, ...]
    vertical: bool
    font_px: float
    spans: bool
    # On a page of several frames, the number of its own.
    frame: int = 0

    @cached_property
    def font(self) -> str:
        """That of most of its letters."""
        return mode([name for cell, name in zip(self.cells, self.fonts, strict=True) if cell.isalpha()] or self.fonts)


@dataclass
class Markup:
    html: str = ""
    # As they are shown, which is what the label says.
    elements: Elements = field(default_factory=lambda: Elements(None, ()))
    blocks: list[TextBlock] = field(default_factory=list)
    fonts: set[Font] = field(default_factory=set)
    # The characters that no font draws. The page and its label both show 〓 for them.
    replaced: str = ""
    # Whether what is not the label's text is set in red, and so the shot must keep its colours.
    in_two_inks: bool = False


def family(font: Font) -> str:
    """A name that no installed font has, and that needs no quoting."""
    return "f" + font.name.encode(errors="replace").hex()


def typeset(elements: Elements, style: Style, fonts: Sequence[Font], rng: random.Random) -> Markup:
    """`fonts` is the page's own, and then those that fill its gaps."""
    markup = Markup(fonts={fonts[0]})

    def setting(role: str, text: str, vertical: bool, font_px: float, spans: bool = False) -> tuple[str, str]:
        block = TextBlock(role, (), (), vertical, font_px, spans)
        shown, inner, block = set_text(markup, text, fonts, block, style.stacked)
        markup.blocks.append(block)
        return shown, inner

    parts, title = [], None
    shown: list[str | Figure] = []
    if elements.title:
        title_px = round(style.font_px * style.title_scale)
        title, inner = setting("title", elements.title, style.vertical, title_px, spans=True)
        align = "center" if style.title_centred else "start"
        parts.append(f'<h1 style="font-size:{title_px}px;text-align:{align}">{inner}</h1>')
    for block in elements.blocks:
        if isinstance(block, str):
            text, inner = setting("paragraph", block, style.vertical, style.font_px)
            parts.append(f"<p{' class=indented' * (style.indent and not text.startswith(UNINDENTED))}>{inner}</p>")
            shown.append(text)
        else:
            fit = style.fit(block, rng)
            text, inner = setting("caption", block.caption, fit.vertical_caption, style.caption_px, fit.spans)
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


def set_text(
    markup: Markup, text: str, fonts: Sequence[Font], block: TextBlock, stacked: bool
) -> tuple[str, str, TextBlock]:
    """The text as shown, its HTML, and `block` with its cells. `markup` learns the fonts that it takes."""
    chosen: dict[str, Font | None] = {}
    cells: list[tuple[str, Font, bool]] = []
    for cell, upright in _cells(text, _LEVEL if not block.vertical else _STACKED if stacked else _UPRIGHT):
        if cell not in chosen:
            chosen[cell] = fonts[0] if cell.isspace() else _font_for(cell, fonts, block.vertical)
        if (font := chosen[cell]) is None:
            markup.replaced += cell
            cell, font = GETA, _font_for(GETA, fonts, block.vertical) or fonts[-1]
        cells.append((cell, font, upright))
    parts = []
    for font, run in groupby(cells, lambda cell: cell[1]):
        inner = "".join(f"<b>{cell}</b>" if upright else html.escape(cell) for cell, _, upright in run)
        parts.append(inner if font is fonts[0] else f'<span style="font-family:{family(font)}">{inner}</span>')
        markup.fonts.add(font)
    inked = [(cell, font.name) for cell, font, _ in cells if not cell.isspace()]
    block = replace(block, cells=tuple(cell for cell, _ in inked), fonts=tuple(name for _, name in inked))
    return "".join(cell for cell, _, _ in cells), "".join(parts), block


def _cells(text: str, rule: re.Pattern[str]) -> Iterator[tuple[str, bool]]:
    """Each, and whether it is stood upright. Up to three digits share a square; years and acronyms are stacked."""
    for match in rule.finditer(text):
        if match[1] and (len(match[1]) > 3 or match[1].isalpha()):
            yield from ((character, True) for character in match[1])
        else:
            yield match[0], bool(match[1])


def _font_for(cell: str, fonts: Sequence[Font], vertical: bool) -> Font | None:
    """Right-to-left letters would be out of reading order, and a mark with nothing under it has no place."""
    if unicodedata.bidirectional(cell[0]) in ("R", "AL", "AN") or unicodedata.category(cell[0])[0] == "M":
        return None
    return next((font for font in fonts if all(font.draws(part, vertical) for part in characters_of(cell))), None)


def characters_of(cell: str) -> list[str]:
    return list(cell) if cell.isascii() else [cell]
