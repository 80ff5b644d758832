"""The XML of NDLOCR and NDLOCR-Lite."""

from dataclasses import replace
from xml.etree.ElementTree import Element

from jdococr.corpus.readers.measured import line_in
from jdococr.layout.grids import gapped
from jdococr.layout.page import BODY, CAPTION, HEADING, NOTE, PAGE_NUMBER, RUBY, Box, Item, Line, PageLayout
from jdococr.pages.transcription import HEADER

_ROLES = {"タイトル本文": HEADING, "キャプション": CAPTION, "頭注": NOTE, "注釈": NOTE}
_ROLES |= {"柱": HEADER, "ノンブル": PAGE_NUMBER, "ルビ": RUBY}
_FIGURES = ("図版", "組織図")
_TABLE = "表組"


def read_ndlocr(root: Element) -> list[PageLayout]:
    return [_layout(page, number) for number, page in enumerate(root.iterfind(".//{*}PAGE"), 1)]


def _layout(page: Element, number: int) -> PageLayout:
    layout = PageLayout(number, float(page.attrib["WIDTH"]), float(page.attrib["HEIGHT"]))
    regions = [(block.get("TYPE", ""), _box(block)) for block in page.iterfind(".//{*}BLOCK")]
    layout.figures = [box for kind, box in regions if kind in _FIGURES]
    written = [one for one in page.iter() if one.get("STRING", "").strip() and one.tag.endswith(("LINE", "BLOCK"))]
    if all("ORDER" in one.attrib for one in written if one.tag.endswith("LINE")):
        # Its order of lines may stray from one block of text to another and back.
        blocks = {line: block for block in page.iterfind(".//{*}TEXTBLOCK") for line in block}
        written.sort(key=lambda one: (min(map(_order, blocks.get(one, [one]))), _order(one)))
    items: list[Item] = []
    for one in written:
        line = line_in(one.attrib["STRING"].strip(), _box(one))
        around = [kind for kind, box in regions if kind in _ROLES and line.box.share_in(box) > 0.6]
        line.role = _ROLES.get([*around, one.get("TYPE", "")][0], BODY)
        items.append(line)
    # It finds where a table is, but not its cells.
    for box in (box for kind, box in regions if kind == _TABLE):
        inside = [item for item in items if isinstance(item, Line) and item.box.share_in(box) > 0.6]
        # Its boxes there overlap their neighbours, but their middles do not.
        if table := gapped(
            [replace(line, box=line.box.grown(-line.size / 4), size=line.size / 2) for line in inside], box
        ):
            items[items.index(inside[0])] = table
            items = [item for item in items if item not in inside]
    layout.items = items
    return layout


def _order(element: Element) -> float:
    return float(element.get("ORDER", "inf"))


def _box(element: Element) -> Box:
    x, y, width, height = (float(element.attrib[name]) for name in ("X", "Y", "WIDTH", "HEIGHT"))
    return Box(x, y, x + width, y + height)
