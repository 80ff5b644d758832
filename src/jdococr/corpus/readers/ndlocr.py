"""Reading the XML of NDLOCR and NDLOCR-Lite."""

from dataclasses import replace
from xml.etree.ElementTree import Element

from jdococr.corpus.readers.measured import measured_line
from jdococr.layout.boxes import Box
from jdococr.layout.page import BODY, CAPTION, HEADING, NOTE, PAGE_NUMBER, RUBY, Line, PageLayout
from jdococr.layout.tables import table_from_gaps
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
    nodes = [node for node in page.iter() if node.get("STRING", "").strip() and node.tag.endswith(("LINE", "BLOCK"))]
    if all("ORDER" in node.attrib for node in nodes if node.tag.endswith("LINE")):
        # NDLOCR's order may jump from one text block to another and back, so each block is kept together.
        blocks = {line: block for block in page.iterfind(".//{*}TEXTBLOCK") for line in block}
        nodes.sort(key=lambda node: (min(map(_order, blocks.get(node, [node]))), _order(node)))
    items = layout.items
    for node in nodes:
        line = measured_line(node.attrib["STRING"].strip(), _box(node))
        around = [kind for kind, box in regions if kind in _ROLES and line.box.share_in(box) > 0.6]
        line.role = _ROLES.get([*around, node.get("TYPE", "")][0], BODY)
        items.append(line)
    # NDLOCR finds where a table is, but not its cells.
    for box in (box for kind, box in regions if kind == _TABLE):
        inside = [item for item in items if isinstance(item, Line) and item.box.share_in(box) > 0.6]
        # In a table, the boxes overlap their neighbours, but their middle parts do not.
        shrunk = [replace(line, box=line.box.expanded(-line.size / 4), size=line.size / 2) for line in inside]
        if table := table_from_gaps(shrunk, box):
            items[items.index(inside[0])] = table
            items[:] = [item for item in items if item not in inside]
    return layout


def _order(element: Element) -> float:
    return float(element.get("ORDER", "inf"))


def _box(element: Element) -> Box:
    x, y, width, height = (float(element.attrib[name]) for name in ("X", "Y", "WIDTH", "HEIGHT"))
    return Box(x, y, x + width, y + height)
