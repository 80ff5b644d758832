"""A sheet as HTML. Ruby, dots, rules and tints are set in red, so the red channel shows the text alone."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from jdococr.fonts.font import Font
from jdococr.layout.page import Box
from jdococr.synth.elements.page import Figure
from jdococr.synth.layout.markup import Markup, TextBlock, family, set_text
from jdococr.synth.real.spec import LEFT, TOP, Frame, PageSpec, Paragraph, Picture, Span, TableSpec, cut

_PADDING_EM, _GAP_EM = 0.6, 1.8


@dataclass(frozen=True)
class Passage:
    """A paragraph, a caption or a cell, as it is shown."""

    block: TextBlock
    spans: tuple[Span, ...]
    # For a cell, which table of the page and which row of it.
    row: tuple[int, int] | None = None
    figure: Figure | None = None


class Compositor:
    def __init__(self, sheet: PageSpec, body: Sequence[Font], gothic: Sequence[Font], stacked: bool) -> None:
        """Each list of fonts is one to set in, and then those that fill its gaps."""
        self._fonts, self._stacked, self._tables = {False: body, True: gothic}, stacked, 0
        self.markup = Markup(fonts={body[0], gothic[0]}, in_two_inks=True)
        self.passages: list[Passage] = []
        self._rules = list(sheet.rules)
        parts = [self._frame(frame, number) for number, frame in enumerate(sheet.frames)]
        parts += [f'<hr style="{_placed(rule)}">' for rule in self._rules]
        size = f"width:{sheet.width}px;height:{sheet.height}px"
        self.markup.html = f'<main class=sheet style="{size}">{"".join(parts)}</main>'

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
                parts.append(self._picture(item, block, line_px, span.height))
        declarations = ";".join(f"{name}:{value}" for name, value in rules.items())
        # The browser's own column rule would also stand before the first hidden column.
        for column in range(1, frame.columns if frame.column_rule else 0):
            offset = (_PADDING_EM - _GAP_EM / 2) * em + column * (line_px + _GAP_EM * em)
            side = TOP if frame.vertical else LEFT
            self._rules.append(cut(cut(frame.box, side, offset)[1], side, 1)[0])
        return f'<section class="{frame.look}" style="{_placed(frame.box)};{declarations}">{"".join(parts)}</section>'

    def _paragraph(self, item: Paragraph, block: TextBlock) -> str:
        block = replace(block, role=item.role, font_px=round(block.font_px * item.scale))
        rules = (
            f"font-size:{block.font_px}px;font-family:{family(self._fonts[item.gothic][0])};text-align:{item.align};"
            f"padding-inline-start:{item.margin}em;text-indent:{item.indent:g}em;margin-block-start:{item.space}em"
        )
        leads = item.role in ("heading", "caption")
        return f'<p{" class=leading" * leads} style="{rules}">{self._text(item.spans, block, item.gothic)}</p>'

    def _table(self, table: TableSpec, block: TextBlock, line_px: float) -> str:
        block, rows = replace(block, role="cell", font_px=round(block.font_px * 0.88)), []
        self._tables += 1
        for number, row in enumerate(table.rows):
            cells = [self._text([Span(cell)], block, row=(self._tables, number)) for cell in row]
            if table.style == "bars":
                share = _amount(row[1]) / max(_amount(other[1]) for other in table.rows)
                cells[1] = f'<u style="width:{share * max(20, line_px - 15 * block.font_px):.0f}px"></u>{cells[1]}'
            rows.append(f"<tr><td>{'</td><td>'.join(cells)}</td></tr>")
        return f'<table class={table.style} style="font-size:{block.font_px}px">{"".join(rows)}</table>'

    def _picture(self, item: Picture, block: TextBlock, line_px: float, across_px: float) -> str:
        figure, block = item.figure, replace(block, role="caption", font_px=round(block.font_px * 0.85))
        ratio = min(3, max(0.33, 1 / figure.aspect if block.vertical else figure.aspect))
        along = min(0.96 * line_px, 0.4 * across_px * ratio)
        width, height = (round(along), round(along / ratio))[:: -1 if block.vertical else 1]
        caption = self._text([Span(figure.caption)], block, figure=figure)
        return (
            f'<figure style="--width:{width}px;--height:{height}px;--caption:{block.font_px}px">'
            f"<span class=picture></span><figcaption>{caption}</figcaption></figure>"
        )

    def _text(
        self,
        spans: Sequence[Span],
        block: TextBlock,
        gothic: bool = False,
        row: tuple[int, int] | None = None,
        figure: Figure | None = None,
    ) -> str:
        fonts, parts, shown, pieces = self._fonts[gothic], [], [], []
        for span in spans:
            text, inner, piece = set_text(self.markup, span.text, fonts, block, self._stacked)
            if span.ruby:
                inner = f"<ruby>{inner}<rt>{set_text(self.markup, span.ruby, fonts, block, False)[1]}</rt></ruby>"
            parts.append(f"<span class={span.style}>{inner}</span>" if span.style else inner)
            shown.append(replace(span, text=text))
            pieces.append(piece)
        cells, names = (tuple(one for piece in pieces for one in getattr(piece, key)) for key in ("cells", "fonts"))
        self.passages.append(Passage(replace(block, cells=cells, fonts=names), tuple(shown), row, figure))
        return "".join(parts)


def _placed(box: Box) -> str:
    x0, y0, x1, y1 = map(round, box)
    return f"left:{x0}px;top:{y0}px;width:{max(1, x1 - x0)}px;height:{max(1, y1 - y0)}px"


def _amount(cell: str) -> int:
    return int(re.sub(r"\D", "", cell) or 1)
