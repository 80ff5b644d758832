"""A page's layout as HTML. Ruby, dots, rules and tints are red, so the red channel shows only the text."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from jdococr.fonts.font import Font
from jdococr.layout.boxes import Box
from jdococr.synth.elements.page import Figure
from jdococr.synth.layout.markup import Markup, TextBlock, family, text_to_html
from jdococr.synth.real.layout import PageLayout
from jdococr.synth.real.spec import LEFT, TOP, Frame, Paragraph, Span, TableSpec, split_box

_PADDING_EM, _GAP_EM = 0.6, 1.8


@dataclass(frozen=True)
class Passage:
    """A paragraph, a caption or a table cell, as the page shows it."""

    block: TextBlock
    spans: tuple[Span, ...]
    # For a table cell, these are the numbers of its table and of its row.
    row: tuple[int, int] | None = None
    figure: Figure | None = None


class HtmlBuilder:
    def __init__(
        self,
        layout: PageLayout,
        body: Sequence[Font],
        gothic: Sequence[Font],
        stacked: bool,
        as_printed: Callable[[str], str] = str,
    ) -> None:
        """Each list of fonts is a main font and its fallbacks. `as_printed` may put variant kana into the body."""
        self._as_printed = as_printed
        self._fonts, self._stacked, self._tables = {False: body, True: gothic}, stacked, 0
        self.markup = Markup(fonts={body[0], gothic[0]}, keep_colour=True)
        self.passages: list[Passage] = []
        self._rules = list(layout.rules)
        parts = [self._frame(frame, number) for number, frame in enumerate(layout.frames)]
        parts += [f'<hr style="{_position_css(rule)}">' for rule in self._rules]
        size = "width:{}px;height:{}px".format(*layout.size)
        self.markup.html = f'<main class=page style="{size}">{"".join(parts)}</main>'

    def _frame(self, frame: Frame, number: int) -> str:
        em = frame.font_px
        rules = {
            "writing-mode": "vertical-rl" if frame.vertical else "horizontal-tb",
            "font": f"{em}px/{frame.leading:.2f} {family(self._fonts[False][0])}",
            "padding": f"{round(_PADDING_EM * em)}px",
            "letter-spacing": f"{frame.spacing:.2f}em",
            "column-count": frame.columns,
            "column-gap": f"{round(_GAP_EM * em)}px",
        }
        span = frame.box.turned(frame.vertical)
        line_px = (span.width - 2 * _PADDING_EM * em + _GAP_EM * em) / frame.columns - _GAP_EM * em
        parts = []
        for item in frame.items:
            block = TextBlock("", (), (), frame.vertical, em, False, number)
            if isinstance(item, Paragraph):
                parts.append(self._paragraph(item, block))
            elif isinstance(item, TableSpec):
                parts.append(self._table(item, block, line_px))
            else:
                parts.append(self._figure(item, block, line_px, span.height))
        declarations = ";".join(f"{name}:{value}" for name, value in rules.items())
        # The rules are drawn here, because the browser would also draw one before the first hidden column.
        for column in range(1, frame.columns if frame.column_rule else 0):
            offset = (_PADDING_EM - _GAP_EM / 2) * em + column * (line_px + _GAP_EM * em)
            side = TOP if frame.vertical else LEFT
            self._rules.append(split_box(split_box(frame.box, side, offset)[1], side, 1)[0])
        style = f"{_position_css(frame.box)};{declarations}"
        return f'<section class="{frame.decoration}" style="{style}">{"".join(parts)}</section>'

    def _paragraph(self, item: Paragraph, block: TextBlock) -> str:
        block = replace(block, role=item.role, font_px=round(block.font_px * item.scale), from_right=item.from_right)
        rules = (
            f"font-size:{block.font_px}px;font-family:{family(self._fonts[item.gothic][0])};text-align:{item.align};"
            f"padding-inline-start:{item.margin}em;text-indent:{item.indent:g}em;margin-block-start:{item.space}em"
        )
        keep_with_next = " class=leading" if item.role in ("heading", "caption") else ""
        return f'<p{keep_with_next} style="{rules}">{self._text(Passage(block, item.spans), item.gothic)}</p>'

    def _table(self, table: TableSpec, block: TextBlock, line_px: float) -> str:
        block, rows = replace(block, role="cell", font_px=round(block.font_px * 0.88)), []
        self._tables += 1
        for number, row in enumerate(table.rows):
            cells = [self._text(Passage(block, (Span(cell),), (self._tables, number))) for cell in row]
            if table.style == "bars":
                share = _parse_number(row[1]) / max(_parse_number(other[1]) for other in table.rows)
                cells[1] = f'<u style="width:{share * max(20, line_px - 15 * block.font_px):.0f}px"></u>{cells[1]}'
            rows.append(f"<tr><td>{'</td><td>'.join(cells)}</td></tr>")
        return f'<table class={table.style} style="font-size:{block.font_px}px">{"".join(rows)}</table>'

    def _figure(self, figure: Figure, block: TextBlock, line_px: float, across_px: float) -> str:
        block = replace(block, role="caption", font_px=round(block.font_px * 0.85))
        ratio = min(3, max(0.33, 1 / figure.aspect if block.vertical else figure.aspect))
        along = min(0.96 * line_px, 0.4 * across_px * ratio)
        width, height = (round(along), round(along / ratio))[:: -1 if block.vertical else 1]
        caption = self._text(Passage(block, (Span(figure.caption),), figure=figure))
        return (
            f'<figure style="--width:{width}px;--height:{height}px;--caption:{block.font_px}px">'
            f"<span class=picture></span><figcaption>{caption}</figcaption></figure>"
        )

    def _text(self, passage: Passage, gothic: bool = False) -> str:
        """Return the passage's HTML, and record it with its cells and with the text that is really shown."""
        block, fonts, parts, shown = passage.block, self._fonts[gothic], [], []
        for span in passage.spans:
            printed = span.text[::-1] if block.from_right else span.text if gothic else self._as_printed(span.text)
            text, inner, block = text_to_html(self.markup, printed, fonts, block, self._stacked)
            if span.ruby:
                inner = f"<ruby>{inner}<rt>{text_to_html(self.markup, span.ruby, fonts, block, False)[1]}</rt></ruby>"
            parts.append(f"<span class={span.style}>{inner}</span>" if span.style else inner)
            shown.append(replace(span, text=text))
        self.passages.append(replace(passage, block=block, spans=tuple(shown)))
        return "".join(parts)


def _position_css(box: Box) -> str:
    x0, y0, x1, y1 = map(round, box)
    return f"left:{x0}px;top:{y0}px;width:{max(1, x1 - x0)}px;height:{max(1, y1 - y0)}px"


def _parse_number(cell: str) -> int:
    return int(re.sub(r"\D", "", cell) or 1)
