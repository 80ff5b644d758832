"""Copies of NDL's pdmocrdataset, in the folders and formats that its repositories describe."""

import json
import math
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape, quoteattr

from tests.samples import picture

EM = 40
# These books are in the train, validation and test split.
TRAIN, VALIDATION, TEST = "753742", "760054", "760059"


class Row(NamedTuple):
    """A printed line. `x` and `y` are its top left corner, in ems of the body text."""

    text: str
    x: float
    y: float
    size: float = 1
    direction: str = "縦"
    kind: str = "本文"

    def quad(self, degrees=0, start=0, count=None):
        """The corners around some of its characters, with a small border, on a page that is turned clockwise."""
        length, offset = (count or len(self.text)) * self.size, start * self.size
        vertical = self.direction == "縦"
        x0, y0 = self.x + offset * (not vertical) - 0.05, self.y + offset * vertical - 0.05
        x1, y1 = x0 + (self.size if vertical else length) + 0.1, y0 + (length if vertical else self.size) + 0.1
        cos, sin = EM * math.cos(math.radians(degrees)), EM * math.sin(math.radians(degrees))
        corners = ((x0, y0), (x1, y0), (x1, y1), (x0, y1))
        return [(round(200 + x * cos - y * sin), round(200 + x * sin + y * cos)) for x, y in corners]


def columns(text, right, top, length=12):
    """A paragraph of vertical lines."""
    return [Row(text[n : n + length], right - 1.8 * n / length, top) for n in range(0, len(text), length)]


def bounds(quad):
    xs, ys = zip(*quad, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def save_scan(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    picture(90, 70, sum(path.name.encode())).save(path)


def write_json(rows, book=TEST, degrees=0, dontcare=0, root="ndl"):
    def quad(row):
        corners = enumerate(row.quad(degrees), 1)
        return {f"{axis}{n}": value for n, corner in corners for axis, value in zip("xy", corner, strict=True)}

    orientation = {"縦": "vertical", "横": "horizontal"}
    boxes = [
        {"box_id": n, "text": row.text, "orientation": orientation[row.direction], "quad": quad(row)}
        for n, row in enumerate(rows, 1)
    ]
    record = {"boxes": boxes, "dontcare": [[quad(Row("印", 0, 0))]] * dontcare}
    save_scan(Path(root, f"tosho_all_linejson/img/tosho_1880_rikei/{book}_R0000007.jpg"))
    file = Path(root, f"tosho_all_linejson/json/tosho_1880_rikei/{book}_R0000007.json")
    return write(file, json.dumps(record, ensure_ascii=False))


def write_voc(rows, book=TEST, degrees=0, dontcare=0, root="ndl"):
    def element(row):
        sides = zip(("xmin", "ymin", "xmax", "ymax"), bounds(row.quad(degrees)), strict=True)
        box = "".join(f"<{side}>{value / 2}</{side}>" for side, value in sides)
        contents = f"<attribute><name>contents</name><value>{escape(row.text)}</value></attribute>"
        return f"<object><name>text</name><bndbox>{box}</bndbox><attributes>{contents}</attributes></object>"

    folder = Path(root, "tosho_all_pascalvoc1.1/tosho_1880_rikei")
    name = f"pdmlinetrainimg/tosho_1880_rikei/{book}_R0000007"
    save_scan(folder / f"JPEGImages/{name}.jpg")
    write(folder / "ImageSets/Main/default.txt", name)
    objects = "".join(map(element, rows)) + "<object><name>dontcare</name></object>" * dontcare
    return write(
        folder / f"Annotations/{name}.xml", f"<annotation><filename>{name}.jpg</filename>{objects}</annotation>"
    )


def position(quad):
    x0, y0, x1, y1 = bounds(quad)
    return f'X="{x0}" Y="{y0}" WIDTH="{x1 - x0}" HEIGHT="{y1 - y0}"'


def elements(rows, degrees=0):
    """Part 2 has ruby, running heads and page numbers as blocks, and the rest as lines of characters."""
    parts = []
    for row in rows:
        common = f'TYPE="{row.kind}" STRING={quoteattr(row.text)} {position(row.quad(degrees))}'
        if row.kind in ("ルビ", "柱", "ノンブル"):
            parts.append(f"<BLOCK {common}/>")
        else:
            characters = (f'<CHAR MOJI="{c}" {position(row.quad(degrees, n, 1))}/>' for n, c in enumerate(row.text))
            parts.append(f'<LINE DIRECTION="{row.direction}" {common}>{"".join(characters)}</LINE>')
    return "".join(parts)


def write_book(*pages, book=TEST, root="ndl"):
    folder, xml = Path(root, "ndlocr_morphoxml/1920", book), ""
    for number, page in enumerate(pages, 1):
        save_scan(folder / "img" / (name := f"R{number:07}_contents_L.jpg"))
        xml += f'<PAGE IMAGENAME="{name}" WIDTH="2000" HEIGHT="3000" KYOKAKU="true">{page}</PAGE>'
    declaration = '<?xml version="1.0" encoding="utf-8" standalone="yes"?>\n'
    return write(folder / f"xml/{book}.xml", f'{declaration}<OCRDATASET xmlns="NDLOCRDATASET">{xml}</OCRDATASET>')
