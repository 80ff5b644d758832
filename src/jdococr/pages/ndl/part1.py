"""Reading part 1, which has a JSON or Pascal VOC file for each scan."""

import math
from xml.etree.ElementTree import Element

from jdococr.layout.boxes import Box
from jdococr.pages.ndl.scan import AnnotatedLine, Scan, corners, numbers
from jdococr.runtime.files import Row

_IS_VERTICAL = {"vertical": True, "horizontal": False}


def read_json_scan(record: Row, stem: str) -> Scan:
    scan = Scan(stem, f"{stem}.jpg", unlabelled=sum(map(bool, record.get("dontcare") or ())))
    for box in record["boxes"]:
        xs, ys = (numbers(box["quad"][f"{axis}{corner}"] for corner in range(1, 5)) for axis in "xy")
        points = list(zip(xs, ys, strict=True))
        long_side = max((points[0], points[1]), (points[0], points[3]), key=lambda side: math.dist(*side))
        scan.lines.append(AnnotatedLine(box["text"].strip(), points, _IS_VERTICAL.get(box["orientation"]), long_side))
    return scan


def read_voc_scan(root: Element, stem: str) -> Scan:
    """The image is named after the file. The file's own `filename` is not followed."""
    if root.tag != "annotation":
        raise ValueError(f"it starts with <{root.tag}>")
    scan = Scan(stem, f"{stem}.jpg")
    for element in root.iterfind("object"):
        if element.findtext("name") == "dontcare":
            scan.unlabelled += 1
        elif (text := element.findtext("attributes/attribute[name='contents']/value")) is None:
            raise ValueError("a line has no contents")
        else:
            box = Box(*numbers(element.findtext(f"bndbox/{side}", "") for side in ("xmin", "ymin", "xmax", "ymax")))
            scan.lines.append(AnnotatedLine(text.strip(), corners(box)))
    return scan
