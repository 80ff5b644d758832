"""Text with no coordinates, as `jdococr ocr` writes it. Each line is given the place that it must have had."""

import re
from collections.abc import Sequence
from itertools import groupby

from jdococr.corpus.rules import patterns
from jdococr.layout.page import BODY, HEADING, WIDE, Box, Item, Line, PageLayout, Table
from jdococr.pages.transcription import without_tags

# In ems.
_PITCH, _HEIGHT = 1.8, 10_000
_HEADING = re.compile(r"(#{1,6})\s+(.+)")
_TABLE_RULE = re.compile(r"[|:\s-]+")


def read_plain(pages: Sequence[str]) -> list[PageLayout]:
    # Lines that stop in mid-sentence were stopped by the column's end. Without such, a line is a paragraph.
    lines = [line.strip() for page in pages for line in page.split("\n") if line.strip()]
    widths = sorted(width for line in lines if (width := _width(line)) >= 12 and not patterns.SENTENCE_END.search(line))
    is_wrapped = len(widths) > 0.3 * len(lines)
    measure = widths[len(widths) // 2] if is_wrapped else 30
    return [_layout(page, number, measure, is_wrapped) for number, page in enumerate(pages, 1)]


def _layout(page: str, number: int, measure: float, is_wrapped: bool) -> PageLayout:
    items: list[Item] = []
    y = 0.25 * _HEIGHT
    for in_table, group in groupby(
        without_tags(page).split("\n"), lambda text: text.startswith("|") and text.rstrip().endswith("|")
    ):
        texts = list(group)
        if in_table:
            rows = [re.split(r"(?<!\\)\|", text.strip())[1:-1] for text in texts if not _TABLE_RULE.fullmatch(text)]
            items += [
                Table([[cell.strip().replace("\\|", "|") for cell in row] for row in rows], Box(0, y, measure, y + 1))
            ] * bool(rows)
            texts = [""]
        for text in texts:
            y += _PITCH
            if text.strip():
                items.append(_line(text, y, measure, is_wrapped))
    # Only the short lines at either end can be a running head or a page number.
    for ends, start, step in ((items[:2], 1, 6), (items[:-3:-1], _HEIGHT - 2, -6)):
        for place, item in enumerate(ends):
            if not isinstance(item, Line) or item.room < 3:
                break
            item.box = item.box._replace(y0=start + place * step, y1=start + place * step + 1)
    return PageLayout(number, _HEIGHT, _HEIGHT, items)


def _line(text: str, y: float, measure: float, is_wrapped: bool) -> Line:
    indent, text = float(text[0].isspace()), text.strip()
    if heading := _HEADING.fullmatch(text):
        return Line(
            heading[2],
            Box(_HEIGHT / 2, y, _HEIGHT / 2 + 1, y + 1),
            1.5 ** (8 - len(heading[1])),
            role=HEADING,
            room=measure,
        )
    width = min(measure - indent, _width(text))
    room = measure - indent - width if is_wrapped or not patterns.SENTENCE_END.search(text) else measure
    left = _HEIGHT / 2 + indent
    return Line(text, Box(left, y, left + width, y + 1), 1, role=BODY, indent=indent, room=room)


def _width(text: str) -> float:
    return (len(text) + len(WIDE.findall(text))) / 2
