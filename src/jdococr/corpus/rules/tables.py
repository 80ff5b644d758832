"""Joining the parts of a split table. A part has as many columns, and comes first on the next page or column."""

import re

from jdococr.corpus.document import Block, ParsedDocument
from jdococr.layout.page import Table, join_lines

_CONTINUED = re.compile(r".{0,40}(?:続き|つづき|続く|つづく|continued|cont\.|cont'd)\W*", re.IGNORECASE)


def join_tables(blocks: list[Block], document: ParsedDocument) -> list[Block]:
    kept: list[Block] = []
    # These are the table that may continue, its latest part with that part's page, and any "continued" notices since.
    whole: Table | None = None
    part, page, notices = whole, 0, list[Block]()
    for block in blocks:
        if whole and part and block.table and _follows(part, page, block.table, block.page):
            for notice in notices:
                document.log(notice.page, "a table's continuation", notice.text)
            del kept[len(kept) - len(notices) :]
            _append(whole, block.table, block.page, document)
        elif whole and len(notices) < 2 and _CONTINUED.fullmatch(block.text):
            kept.append(block)
            notices.append(block)
            continue
        else:
            kept.append(block)
            whole = block.table
        part, page, notices = block.table, block.page, []
    return kept


def _follows(last: Table, last_page: int, table: Table, page: int) -> bool:
    before, after = last.box.turned(last.vertical), table.box.turned(last.vertical)
    in_next_column = page == last_page and after.y0 < before.y1 and after.x0 > before.x1
    return len(last.rows[0]) == len(table.rows[0]) and (page == last_page + 1 or in_next_column)


def _append(whole: Table, part: Table, page: int, document: ParsedDocument) -> None:
    pairs = zip(whole.rows, part.rows, strict=False)
    repeated = next((count for count, (old, new) in enumerate(pairs) if old != new), 1)
    for row in part.rows[:repeated]:
        document.log(page, "a table's repeated head", " | ".join(row))
    rows = part.rows[repeated:]
    # A row that a page break split has an empty first cell, under cells that stop in mid-sentence.
    halves = list(zip(whole.rows[-1], rows[0], strict=False)) if rows and not rows[0][0] else []
    if halves and all(len(old) > 10 and not old.endswith("。") for old, new in halves if new):
        whole.rows[-1], rows = list(map(join_lines, halves)), rows[1:]
    whole.rows += rows
