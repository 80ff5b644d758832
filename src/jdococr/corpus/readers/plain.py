"""Reading text that has no coordinates, as `jdococr ocr` writes it. Each line is given a plausible position."""

import re
from collections.abc import Sequence
from itertools import groupby

from jdococr.corpus.rules import patterns
from jdococr.layout.boxes import Box
from jdococr.layout.page import HEADING, Item, Line, PageLayout, Table, width_in_ems
from jdococr.pages.transcription import without_tags

# The line pitch and the page's side are in ems.
_PITCH, _SIDE = 1.8, 10_000
_HEADING = re.compile(r"(#{1,6})\s+(.+)")
_TABLE_RULE = re.compile(r"[|:\s-]+")


def read_plain(pages: Sequence[str]) -> list[PageLayout]:
    # A line that stops in mid-sentence was wrapped at the column's end. If few do, each line is a paragraph.
    lines = [line.strip() for page in pages for line in page.split("\n") if line.strip()]
    widths = sorted(
        width for line in lines if (width := width_in_ems(line)) >= 12 and not patterns.SENTENCE_END.search(line)
    )
    is_wrapped = len(widths) > 0.3 * len(lines)
    column_width = widths[len(widths) // 2] if is_wrapped else 30
    return [_layout(page, number, column_width, is_wrapped) for number, page in enumerate(pages, 1)]


def _layout(page: str, number: int, column_width: float, is_wrapped: bool) -> PageLayout:
    items: list[Item] = []
    y = 0.25 * _SIDE
    lines = without_tags(page).split("\n")
    for in_table, group in groupby(lines, lambda text: text.startswith("|") and text.rstrip().endswith("|")):
        texts = list(group)
        if in_table:
            rows = [re.split(r"(?<!\\)\|", text.strip())[1:-1] for text in texts if not _TABLE_RULE.fullmatch(text)]
            if cells := [[cell.strip().replace("\\|", "|") for cell in row] for row in rows]:
                items.append(Table(cells, Box(0, y, column_width, y + 1)))
            texts = [""]
        for text in texts:
            y += _PITCH
            if text.strip():
                items.append(_line(text, y, column_width, is_wrapped))
    # Only short lines at either end can be a running head or a page number, so they are moved to the page's edge.
    for ends, start, step in ((items[:2], 1, 6), (items[:-3:-1], _SIDE - 2, -6)):
        for index, item in enumerate(ends):
            if not isinstance(item, Line) or item.room < 3:
                break
            item.box = item.box._replace(y0=start + index * step, y1=start + index * step + 1)
    return PageLayout(number, _SIDE, _SIDE, items)


def _line(text: str, y: float, column_width: float, is_wrapped: bool) -> Line:
    indent, text = float(text[0].isspace()), text.strip()
    if heading := _HEADING.fullmatch(text):
        size = 1.5 ** (8 - len(heading[1]))  # The rules derive a heading's level from its size.
        return Line(heading[2], Box(_SIDE / 2, y, _SIDE / 2 + 1, y + 1), size, role=HEADING, room=column_width)
    width = min(column_width - indent, width_in_ems(text))
    room = column_width - indent - width if is_wrapped or not patterns.SENTENCE_END.search(text) else column_width
    left = _SIDE / 2 + indent
    return Line(text, Box(left, y, left + width, y + 1), 1, indent=indent, room=room)
