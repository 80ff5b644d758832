"""Which text belongs to a figure's drawing. What looks like a figure in a PDF may be a banner or a slide's design."""

import re

from jdococr.layout.page import BODY, WATERMARK, Box, Item, Line, PageLayout, Table

_NUMBER = "(?:[0-9０-９]+|[〇一二三四五六七八九十百千]+)"
CAPTION_START = re.compile(
    rf"[(（【\[]?(?:図表|図|表|写真|グラフ|Fig\.?|Figure|Table|第(?={_NUMBER}[図表]))\s*"
    rf"(?:{_NUMBER}|[Ⅰ-ⅫIVX]+|[A-Z](?=\.\d))(?:[-‐−－.．]\d+)*[図表]?"
    r"(?:[)）】\]:：.．\s]|$|(?<=\d)(?!参照|[行列枚個面図表])(?=[ァ-ヶ一-鿿]))"
)
# A source or a remark under a figure or a table starts like this.
REMARK_START = re.compile(r"[(（【\[]?(?:資料|出典|出所|備考|注\d*|Source|Note)\s*[)）】\]:：]|※")
_TICK = re.compile(r"[^\w]*[HRS]?\d[\d\s,.%％/]*\w{0,2}\W*")
# A chart has at least this many labels that are only numbers.
_MIN_TICKS = 5


def figure_labels(figure: Box, layout: PageLayout, body_size: float) -> list[Item]:
    """Return the labels in a figure that has a caption, or the ticks and small labels of a chart that has none."""
    lines = layout.lines
    near = [line for line in lines if min(line.box.overlap(figure)) > -3 * body_size]
    # Small labels may lie just outside the drawing.
    margins = ((line, body_size * (line.size < 0.9 * body_size)) for line in near)
    inside = [line for line, margin in margins if line.box.share_in(figure.expanded(margin)) >= 0.7]
    captions = [line for line in near if CAPTION_START.match(line.text) and not re.search("表", line.text[:1])]
    ticks = [line for line in inside if _TICK.fullmatch(line.text)]
    if captions:
        inside = [line for line in inside if line.size <= 1.4 * body_size]
    elif len(ticks) >= max(_MIN_TICKS, 0.4 * len(inside)):
        inside = [line for line in inside if line in ticks or line.size < 0.7 * body_size]
    else:
        return []
    kept = _with_continuations([*captions, *(line for line in near if REMARK_START.match(line.text))], near)
    labels = (line for line in inside if line.role in (BODY, WATERMARK) and line not in kept)
    # A chart's outlined bars and its legend may have been taken for a small table.
    tables = (item for item in layout.items if isinstance(item, Table) and len(item.rows) <= 2)
    return [
        *(line for line in labels if not _is_prose(line, near, body_size)),
        *(table for table in tables if table.box.share_in(figure) > 0.9 and figure.share_in(table.box) < 0.3),
    ]


def _with_continuations(starts: list[Line], lines: list[Line]) -> list[Line]:
    """Add the lines that continue a caption or a remark: the rest of its row, and what is aligned right under it."""
    found = list(starts)
    for last in found:
        for line in lines:
            if line not in found and line.vertical == last.vertical and abs(line.size / last.size - 1) < 0.15:
                along, across = line.span.overlap(last.span)
                is_beside = across > -0.1 * line.size and along > -4 * line.size and line.span.x0 > last.span.x0
                is_aligned = (
                    -0.3 * line.size
                    < line.span.x0 - last.span.x0
                    < (4 if last.span.width > 20 * last.size else 0.3) * line.size
                )
                is_under = is_aligned and line.size == last.size and 0 < line.span.y0 - last.span.y0 < 1.7 * line.size
                if is_beside or is_under:
                    found.append(line)
    return found


def _is_prose(line: Line, lines: list[Line], body_size: float) -> bool:
    """Return whether the line or a neighbour of its size is long. A paragraph's last line is short, but follows one."""
    near = [other for other in lines if other is line or min(other.box.overlap(line.box)) > -1.5 * line.size]
    same_size = [
        other for other in near if abs(other.size - line.size) < 0.02 * line.size and not _TICK.fullmatch(other.text)
    ]
    has_sentences = any("。" in other.text or "、" in other.text for other in same_size if other is not line)
    is_like_text = line.size > 0.85 * body_size or has_sentences
    if line.size < 0.97 * body_size and not any("。" in other.text for other in same_size) and len(same_size) == 1:
        return False
    return any(other.span.width > (14 if is_like_text else 24) * line.size for other in same_size)
