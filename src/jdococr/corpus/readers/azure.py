"""Reading the JSON of Azure Document Intelligence, with the key names of either its REST API or its Python SDK."""

from bisect import bisect_left
from dataclasses import replace
from operator import attrgetter
from typing import Any, NamedTuple

from jdococr.corpus.readers.measured import measured_line, table_rows
from jdococr.layout.boxes import Box
from jdococr.layout.page import BODY, CAPTION, HEADING, NOTE, PAGE_NUMBER, PageLayout, Table
from jdococr.pages.transcription import FOOTER, HEADER

_ROLES = {"title": HEADING, "sectionheading": HEADING, "pageheader": HEADER, "pagefooter": FOOTER}
_ROLES |= {"pagenumber": PAGE_NUMBER, "footnote": NOTE}
_BY_START = attrgetter("start")
_MARKS = {":selected:": "☒", ":unselected:": "☐", ":formula:": "", ":barcode:": ""}


def is_azure(result: Any) -> bool:
    return isinstance(result, dict) and bool({"analyzeresult", "modelid"} & set(map(_key, result)))


class _Entry(NamedTuple):
    # This is an offset into the result's `content`, which holds all the text in reading order.
    start: int
    page: int
    item: Any


def read_azure(result: dict[str, Any]) -> list[PageLayout]:
    result = _normalise_keys(result)
    result = result.get("analyzeresult", result)
    pages, figures, tables = result["pages"], result.get("figures", []), result.get("tables", [])
    if not all("width" in page for page in pages):
        raise ValueError("its pages have no size, as those of an Office file have none; analyse it as a PDF")
    layouts = {p["pagenumber"]: PageLayout(p["pagenumber"], float(p["width"]), float(p["height"])) for p in pages}
    for region in (region for figure in figures for region in figure.get("boundingregions", ())):
        layouts[region["pagenumber"]].figures.append(_geometry(region)[0])
    found = ((line, page["pagenumber"]) for page in pages for line in page.get("lines", ()))
    lines = [_Entry(_start(line), page, measured_line(_text(line), *_geometry(line))) for line, page in found]
    lines.sort(key=_BY_START)
    in_cells = {offset for table in tables for cell in table["cells"] for span in _spans(cell) for offset in span}
    captions = {_start(part["caption"]) for part in (*figures, *tables) if "caption" in part}
    entries = [_table(table, lines) for table in tables]
    lines = [line for line in lines if line.start not in in_cells]
    for number, paragraph in enumerate(result.get("paragraphs", ())):
        if (start := _start(paragraph)) not in in_cells and _text(paragraph):
            role = CAPTION if start in captions else _ROLES.get(_key(paragraph.get("role", "")), BODY)
            parts = _paragraph_lines(paragraph, lines)
            entries += [_Entry(start, page, replace(line, role=role, paragraph=number)) for _, page, line in parts]
    for _, page, item in sorted(entries + lines * ("paragraphs" not in result), key=_BY_START):
        layouts[page].items.append(item)
    return list(layouts.values())


def _table(table: dict[str, Any], lines: list[_Entry]) -> _Entry:
    cells = table["cells"]
    regions = [region for part in (table, *cells) for region in part.get("boundingregions", ())]
    boxes = [(region["pagenumber"], _geometry(region)[0]) for region in regions]
    boxes = boxes or [(page, line.box) for cell in cells for _, page, line in _lines_in(cell, lines)]
    page = boxes[0][0]
    rows = table_rows((int(cell.get("rowindex", 0)), int(cell.get("columnindex", 0)), _text(cell)) for cell in cells)
    start = min((span.start for cell in cells for span in _spans(cell)), default=_start(table))
    return _Entry(start, page, Table(rows, Box.around(box for number, box in boxes if number == page)))


def _paragraph_lines(paragraph: dict[str, Any], lines: list[_Entry]) -> list[_Entry]:
    """Return a paragraph's lines. If they do not match its text, as when one spans two paragraphs, it is one line."""
    found = _lines_in(paragraph, lines)
    if "".join("".join(line.text for *_, line in found).split()) == "".join(_text(paragraph).split()):
        return found
    region = paragraph["boundingregions"][0]
    line = measured_line(_text(paragraph), *_geometry(region))
    return [_Entry(_start(paragraph), region["pagenumber"], replace(line, size=found[0].item.size) if found else line)]


def _lines_in(part: dict[str, Any], lines: list[_Entry]) -> list[_Entry]:
    edges = ([bisect_left(lines, edge, key=_BY_START) for edge in (span.start, span.stop)] for span in _spans(part))
    return [line for first, end in edges for line in lines[first:end]]


def _spans(part: dict[str, Any]) -> list[range]:
    return [range(start := int(span["offset"]), start + int(span["length"])) for span in part.get("spans", ())]


def _key(name: str) -> str:
    return name.replace("_", "").lower()


def _normalise_keys(value: Any) -> Any:
    """Make `pageNumber` and `page_number` the same key. Drop nulls, and the words, which we do not use."""
    if isinstance(value, dict):
        return {_key(key): _normalise_keys(part) for key, part in value.items() if part is not None and key != "words"}
    return [_normalise_keys(part) for part in value] if isinstance(value, list) else value


def _start(part: dict[str, Any]) -> int:
    return min((span.start for span in _spans(part)), default=0)


def _text(part: dict[str, Any]) -> str:
    text: str = part.get("content", "")
    for name, mark in _MARKS.items():
        text = text.replace(name, mark)
    return text.strip()


def _geometry(part: dict[str, Any]) -> tuple[Box, list[tuple[float, float]]]:
    polygon = part.get("polygon") or part["boundingbox"]
    numbers = [point[axis] for point in polygon for axis in "xy"] if isinstance(polygon[0], dict) else polygon
    corners = [(float(x), float(y)) for x, y in zip(numbers[::2], numbers[1::2], strict=True)]
    return Box.around(Box(x, y, x, y) for x, y in corners), corners
