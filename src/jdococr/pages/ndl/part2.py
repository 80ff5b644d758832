"""Reading part 2, which has an XML file for each book."""

import re
from pathlib import PurePosixPath
from xml.etree.ElementTree import Element

from jdococr.layout.boxes import Box
from jdococr.layout.page import BODY, NOTE
from jdococr.pages.ndl.scan import UNREADABLE, AnnotatedLine, Scan, corners, numbers
from jdococr.pages.transcription import HEADER

_ROLES = {"柱": HEADER, "ノンブル": HEADER, "頭注": NOTE}
_RUBY, _TABLE, _RIGHT_TO_LEFT = "ルビ", "表組", "右から左"
_IS_VERTICAL = {"縦": True, "横": False, _RIGHT_TO_LEFT: False}
# Blocks of these kinds always show text of the body.
_BODY_BLOCKS = (_TABLE, "組織図", "数式", "化学式", "欧文")
# This stands for an unreadable character, for one outside JIS levels 1 and 2, or for a whole INLINE.
_GETA = "〓"
_FILE_NAME = re.compile(r"\w[\w .-]{0,200}")


def read_book(root: Element, book: str) -> list[Scan]:
    if not (pages := root.findall("{*}PAGE")):
        raise ValueError("it has no PAGE")
    return [_scan(page, book) for page in pages]


def _scan(page: Element, book: str) -> Scan:
    if not _FILE_NAME.fullmatch(name := page.attrib["IMAGENAME"]):
        raise ValueError(f"IMAGENAME {name[:80]!r} is not a plain file name")
    stem = PurePosixPath(name).stem
    scan = Scan(f"{book}_{stem}", name, may_be_spread=not stem.endswith(("_L", "_R")), has_roles=True)
    blocks = [block for block in page.iterfind(".//{*}BLOCK") if block.get("TYPE") != _RUBY]
    written = [*page.iterfind(".//{*}LINE"), *(block for block in blocks if block.get("STRING", "").strip())]
    scan.lines = [_line(element) for element in written]
    scan.is_incomplete = any(element.find("{*}INLINE") is not None for element in written)
    for block in (block for block in blocks if block not in written):
        box, kind = _box(block), block.get("TYPE")
        if not any(_box(element).share_in(box) > 0.6 for element in written):
            scan.unlabelled += 1
            scan.is_incomplete |= kind in _BODY_BLOCKS
        elif kind == _TABLE:
            scan.tables.append(corners(box))
    return scan


def _line(element: Element) -> AnnotatedLine:
    text, direction = element.attrib["STRING"].strip(), element.get("DIRECTION", "")
    characters = [(_box(character), character.get("MOJI", "")) for character in element.iterfind("{*}CHAR")]
    boxes = [box for box, _ in characters]
    # The format does not say from which end such a line is typed, so its characters' positions decide.
    if direction == _RIGHT_TO_LEFT and "".join(moji for _, moji in sorted(characters)).split() == text.split():
        text = text[::-1]
    return AnnotatedLine(
        text.replace(_GETA, UNREADABLE),
        [point for box in boxes or [_box(element)] for point in corners(box)],
        _IS_VERTICAL.get(direction),
        (boxes[0].centre, boxes[-1].centre) if boxes else None,
        _ROLES.get(element.get("TYPE", ""), BODY),
    )


def _box(element: Element) -> Box:
    x, y, width, height = numbers(element.attrib[name] for name in ("X", "Y", "WIDTH", "HEIGHT"))
    return Box(x, y, x + width, y + height)
