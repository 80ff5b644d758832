"""Azure Document Intelligence, as the REST API spells it and as its Python SDK does."""

from bisect import bisect_left
from dataclasses import replace
from operator import attrgetter
from typing import Any, NamedTuple

from jdococr.corpus.readers.measured import grid, line_in
from jdococr.layout.page import BODY, CAPTION, HEADING, NOTE, PAGE_NUMBER, Box, PageLayout, Table
from jdococr.pages.transcription import FOOTER, HEADER

_ROLES = {"title": HEADING, "sectionheading": HEADING, "pageheader": HEADER, "pagefooter": FOOTER}
_ROLES |= {"pagenumber": PAGE_NUMBER, "footnote": NOTE}
_BY_START = attrgetter("start")
_MARKS = {":selected:": "☒", ":unselected:": "☐", ":formula:": "", ":barcode:": ""}


def is_azure(result: Any) -> bool:
    return isinstance(result, dict) and bool({"analyzeresult", "modelid"} & set(map(_key, result)))


class _Placed(NamedTuple):
    # In the one text that holds everything in reading order.
    start: int
    page: int
    item: Any


def read_azure(result: dict[str, Any]) -> list[PageLayout]:
    result = _respelt(result)
    result = result.get("analyzeresult", result)
    pages, figures, tables = result["pages"], result.get("figures", []), result.get("tables", [])
    if not all("width" in page for page in pages):
        raise ValueError("its pages have no size, as those of an Office file have none; analyse it as a PDF")
    layouts = {
        page["pagenumber"]: PageLayout(page["pagenumber"], float(page["width"]), float(page["height"]))
        for page in pages
    }
    for region in (region for figure in figures for region in figure.get("boundingregions", ())):
        layouts[region["pagenumber"]].figures.append(_shape(region)[0])
    found = ((line, page["pagenumber"]) for page in pages for line in page.get("lines", ()))
    lines = sorted(
        (_Placed(_start(line), page, line_in(_text(line), *_shape(line))) for line, page in found), key=_BY_START
    )
    in_cells = {place for table in tables for cell in table["cells"] for span in _spans(cell) for place in span}
    captions = {_start(part["caption"]) for part in (*figures, *tables) if "caption" in part}
    placed = [_table(table, lines) for table in tables]
    lines = [line for line in lines if line.start not in in_cells]
    for number, paragraph in enumerate(result.get("paragraphs", ())):
        if (start := _start(paragraph)) not in in_cells and _text(paragraph):
            role = CAPTION if start in captions else _ROLES.get(_key(paragraph.get("role", "")), BODY)
            own = _lines_of(paragraph, lines)
            placed += [_Placed(start, page, replace(line, role=role, paragraph=number)) for _, page, line in own]
    for _, page, item in sorted(placed + lines * ("paragraphs" not in result), key=_BY_START):
        layouts[page].items.append(item)
    return list(layouts.values())


def _table(table: dict[str, Any], lines: list[_Placed]) -> _Placed:
    cells = table["cells"]
    regions = [region for part in (table, *cells) for region in part.get("boundingregions", ())]
    places = [(region["pagenumber"], _shape(region)[0]) for region in regions]
    places = places or [(page, line.box) for cell in cells for _, page, line in _within(cell, lines)]
    page = places[0][0]
    rows = grid((int(cell.get("rowindex", 0)), int(cell.get("columnindex", 0)), _text(cell)) for cell in cells)
    start = min((span.start for cell in cells for span in _spans(cell)), default=_start(table))
    return _Placed(start, page, Table(rows, Box.around(box for own, box in places if own == page)))


def _lines_of(paragraph: dict[str, Any], lines: list[_Placed]) -> list[_Placed]:
    """Where lines are cut otherwise, as when one runs across two paragraphs, the paragraph is a line itself."""
    own = _within(paragraph, lines)
    if "".join("".join(line.text for *_, line in own).split()) == "".join(_text(paragraph).split()):
        return own
    region = paragraph["boundingregions"][0]
    whole = line_in(_text(paragraph), *_shape(region))
    return [_Placed(_start(paragraph), region["pagenumber"], replace(whole, size=own[0].item.size) if own else whole)]


def _within(part: dict[str, Any], lines: list[_Placed]) -> list[_Placed]:
    edges = ([bisect_left(lines, edge, key=_BY_START) for edge in (span.start, span.stop)] for span in _spans(part))
    return [line for first, end in edges for line in lines[first:end]]


def _spans(part: dict[str, Any]) -> list[range]:
    return [range(start := int(span["offset"]), start + int(span["length"])) for span in part.get("spans", ())]


def _key(name: str) -> str:
    return name.replace("_", "").lower()


def _respelt(value: Any) -> Any:
    """With `pageNumber` and `page_number` alike, and without what is null."""
    if isinstance(value, dict):
        return {_key(name): _respelt(part) for name, part in value.items() if part is not None and name != "words"}
    return [_respelt(part) for part in value] if isinstance(value, list) else value


def _start(part: dict[str, Any]) -> int:
    return min((span.start for span in _spans(part)), default=0)


def _text(part: dict[str, Any]) -> str:
    text: str = part.get("content", "")
    for name, mark in _MARKS.items():
        text = text.replace(name, mark)
    return text.strip()


def _shape(part: dict[str, Any]) -> tuple[Box, list[tuple[float, float]]]:
    polygon = part.get("polygon") or part["boundingbox"]
    corners = (
        [(p["x"], p["y"]) for p in polygon]
        if isinstance(polygon[0], dict)
        else list(zip(polygon[::2], polygon[1::2], strict=True))
    )
    corners = [(float(x), float(y)) for x, y in corners]
    return Box.around(Box(x, y, x, y) for x, y in corners), corners
