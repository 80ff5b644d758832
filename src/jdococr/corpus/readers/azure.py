"""Azure Document Intelligence, as the REST API spells it and as its Python SDK does."""

from bisect import bisect_left
from dataclasses import replace
from typing import Any

from jdococr.corpus.readers.measured import grid, line_in
from jdococr.pages.layout.sheet import (
    BODY,
    CAPTION,
    FOOTER,
    HEADER,
    HEADING,
    NOTE,
    PAGE_NUMBER,
    Box,
    Item,
    Line,
    Sheet,
    Table,
)

_ROLES = {"title": HEADING, "sectionheading": HEADING, "pageheader": HEADER, "pagefooter": FOOTER}
_ROLES |= {"pagenumber": PAGE_NUMBER, "footnote": NOTE}
_MARKS = {":selected:": "☒", ":unselected:": "☐"}


def is_azure(result: Any) -> bool:
    return isinstance(result, dict) and bool({"analyzeresult", "modelid"} & set(map(_key, result)))


def read_azure(result: dict[str, Any]) -> list[Sheet]:
    result = _respelt(result)
    result = result.get("analyzeresult", result)
    sheets = {page["pagenumber"]: Sheet(page["pagenumber"], page["width"], page["height"]) for page in result["pages"]}
    # Everything has its place in one text, which gives the reading order.
    lines = sorted(
        (
            (_start(line), page["pagenumber"], line_in(_text(line), *_shape(line)))
            for page in result["pages"]
            for line in page.get("lines", ())
        ),
        key=lambda found: found[0],
    )
    starts = [start for start, _, _ in lines]

    def within(part: dict[str, Any]) -> list[int]:
        spans = ((span["offset"], span["offset"] + span["length"]) for span in part.get("spans", ()))
        return [n for start, end in spans for n in range(bisect_left(starts, start), bisect_left(starts, end))]

    placed: list[tuple[int, int, Item]] = []
    taken, in_cells, captions = set(), set(), set()
    for figure in result.get("figures", ()):
        for region in figure.get("boundingregions", ()):
            sheets[region["pagenumber"]].figures.append(_shape(region)[0])
    for part in (*result.get("figures", ()), *result.get("tables", ())):
        captions |= {_start(part["caption"])} if "caption" in part else set()
    for table in result.get("tables", ()):
        own = [index for cell in table["cells"] for index in within(cell)]
        regions = table.get("boundingregions") or [
            r for cell in table["cells"] for r in cell.get("boundingregions", ())
        ]
        page = regions[0]["pagenumber"] if regions else lines[own[0]][1]
        box = Box.around([_shape(region)[0] for region in regions] or [lines[index][2].box for index in own])
        cells = [(cell.get("rowindex", 0), cell.get("columnindex", 0), _text(cell)) for cell in table["cells"]]
        offsets = {
            at
            for cell in table["cells"]
            for span in cell.get("spans", ())
            for at in range(span["offset"], span["offset"] + span["length"])
        }
        placed.append((min(offsets, default=_start(table)), page, Table(grid(cells), box)))
        taken.update(own)
        in_cells |= offsets
    for number, paragraph in enumerate(result.get("paragraphs", ())):
        if (start := _start(paragraph)) in in_cells or not _text(paragraph):
            continue
        role = CAPTION if start in captions else _ROLES.get(_key(paragraph.get("role", "")), BODY)
        own = [index for index in within(paragraph) if index not in taken]
        taken.update(own)
        parts = [lines[index][1:] for index in own]
        if "".join("".join(line.text for _, line in parts).split()) != "".join(_text(paragraph).split()):
            # Its lines are cut otherwise, as where one runs across two paragraphs.
            region = paragraph["boundingregions"][0]
            whole: Line = line_in(_text(paragraph), *_shape(region))
            parts = [(region["pagenumber"], replace(whole, size=parts[0][1].size if parts else whole.size))]
        placed += [(start, page, replace(line, role=role, paragraph=number)) for page, line in parts]
    if "paragraphs" not in result:
        placed += [found for index, found in enumerate(lines) if index not in taken]
    for _, page, item in sorted(placed, key=lambda found: found[0]):
        sheets[page].items.append(item)
    return list(sheets.values())


def _key(name: str) -> str:
    return name.replace("_", "").lower()


def _respelt(value: Any) -> Any:
    """With `pageNumber` and `page_number` alike, and without what is null."""
    if isinstance(value, dict):
        return {_key(name): _respelt(part) for name, part in value.items() if part is not None and name != "words"}
    return [_respelt(part) for part in value] if isinstance(value, list) else value


def _start(part: dict[str, Any]) -> int:
    return int(min((span["offset"] for span in part.get("spans", ())), default=0))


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
    return Box.around(Box(x, y, x, y) for x, y in corners), corners
