"""Reading YomiToku's JSON, which is one page, a list of pages, or its client's `result`."""

from collections import defaultdict
from dataclasses import replace
from statistics import median
from typing import Any

from jdococr.corpus.readers.measured import measured_line, table_rows
from jdococr.layout.boxes import Box
from jdococr.layout.page import BODY, CAPTION, HEADING, Item, Line, PageLayout, Table
from jdococr.pages.transcription import FOOTER, HEADER

_ROLES = {"section_headings": HEADING, "page_header": HEADER, "page_footer": FOOTER, "caption": CAPTION}


def is_yomitoku(result: Any) -> bool:
    return all(isinstance(page, dict) and {"paragraphs", "words"} <= page.keys() for page in _pages(result) or [None])


def read_yomitoku(result: Any) -> list[PageLayout]:
    layouts = [_layout(page, number) for number, page in enumerate(_pages(result), 1)]
    # YomiToku gives no page size. Pages of similar extent all get the largest one, so that their footers line up.
    sizes = [(layout.width, layout.height) for layout in layouts]
    for layout in layouts:
        similar = [size for size in set(sizes) if size[0] < 1.3 * layout.width and size[1] < 1.3 * layout.height]
        layout.width, layout.height = (max(size[axis] for size in similar) for axis in (0, 1))
    return layouts


def _pages(result: Any) -> list[Any]:
    pages = result.get("result", result) if isinstance(result, dict) else result
    return pages if isinstance(pages, list) else [pages]


def _layout(page: dict[str, Any], number: int) -> PageLayout:
    polygons = ((word["content"], word["points"]) for word in page["words"])
    words = [measured_line(text, Box.around(Box(*p, *p) for p in points), points) for text, points in polygons]
    groups: list[tuple[float, list[Item]]] = []

    def add(order: float | None, paragraph: dict[str, Any] | None, role: str | None = None) -> None:
        if paragraph and paragraph["contents"]:
            role = role or _ROLES.get(paragraph.get("role") or "", BODY)
            lines: list[Item] = [replace(line, role=role, paragraph=len(groups)) for line in _lines(paragraph, words)]
            groups.append((order or 0, lines))

    for paragraph in page["paragraphs"]:
        add(paragraph["order"], paragraph)
    for table in page.get("tables") or ():
        add(table["order"], table.get("caption"), CAPTION)
        rows = table_rows((cell["row"], cell["col"], cell["contents"] or "") for cell in table["cells"])
        groups.append((table["order"] or 0, [Table(rows, Box(*table["box"]))]))
    for figure in page.get("figures") or ():
        for paragraph in figure.get("paragraphs") or ():
            add(figure["order"], paragraph)
        add(figure["order"], figure.get("caption"), CAPTION)
    items = [item for _, group in sorted(groups, key=lambda pair: pair[0]) for item in group]
    figures = [Box(*figure["box"]) for figure in page.get("figures") or ()]
    extent = Box.around([Box(0, 0, 1, 1), *figures, *(item.box for item in items)])
    return PageLayout(number, 1.04 * extent.x1, 1.03 * extent.y1, items, figures)


def _lines(paragraph: dict[str, Any], words: list[Line]) -> list[Line]:
    """Return a paragraph's lines. YomiToku's "words" are whole lines, and only they have boxes."""
    box, vertical = Box(*paragraph["box"]), paragraph["direction"] == "vertical"
    inside = [word for word in words if word.box.share_in(box) > 0.5]
    texts = [text.strip() for text in paragraph["contents"].split("\n") if text.strip()]
    size = median([word.size for word in inside] or [box.turned(vertical).height / len(texts)])
    boxes = defaultdict(list)
    for word in sorted(inside, key=lambda word: -word.box.turned(vertical).y0):
        boxes[word.text].append(word.box)
    return [Line(text, boxes[text].pop() if boxes[text] else box, size, vertical) for text in texts]
