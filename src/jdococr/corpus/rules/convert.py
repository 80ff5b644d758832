"""The rules, in their order."""

import re

from jdococr.corpus.document import Block, Document
from jdococr.corpus.rules.figures import drop_figure_text
from jdococr.corpus.rules.furniture import drop_furniture
from jdococr.corpus.rules.headings import mark_headings
from jdococr.corpus.rules.markdown import as_markdown
from jdococr.corpus.rules.notes import order_and_mark_notes
from jdococr.corpus.rules.paragraphs import TABLE, blocks_of
from jdococr.pages.layout.sheet import BODY, RUBY, Table, joined, usual_size

_CONTINUED = re.compile(r".{0,40}(?:続き|つづき|続く|つづく|continued|cont\.|cont'd)\W*", re.IGNORECASE)


def convert(document: Document) -> str:
    """What is left out is added to `document.removed`."""
    lines = [line for sheet in document.sheets for line in sheet.lines if line.role != RUBY]
    # Labels in figures and cells of forms are many, and short. The text is in the long lines.
    body_size = usual_size([line for line in lines if line.role == BODY and len(line.text) >= 15] or lines)
    drop_figure_text(document, body_size)
    drop_furniture(document, body_size)
    order_and_mark_notes(document, body_size)
    blocks = _with_tables_joined(blocks_of(document, body_size), document)
    mark_headings(blocks, document, body_size)
    return as_markdown(blocks)


def _with_tables_joined(blocks: list[Block], document: Document) -> list[Block]:
    """A table goes on where the next thing is one of as many columns, at the head of the next page or column."""
    places = {
        id(item.rows): (item, sheet) for sheet in document.sheets for item in sheet.items if isinstance(item, Table)
    }
    kept: list[Block] = []
    last_part: dict[Block, Block] = {}
    for block in blocks:
        between = next((n for n, one in enumerate(kept[:-4:-1]) if not _CONTINUED.fullmatch(one.text)), 0)
        first = kept[-1 - between] if kept else block
        if block.role == first.role == TABLE and first is not block and len(block.rows[0]) == len(first.rows[0]):
            (old, old_sheet), (new, new_sheet) = places[id(last_part.get(first, first).rows)], places[id(block.rows)]
            before, after = old.box.turned(old.vertical), new.box.turned(old.vertical)
            if new_sheet.number == old_sheet.number + 1 or (
                new_sheet is old_sheet and after.y0 < before.y1 and after.x0 > before.x1
            ):
                for notice in kept[len(kept) - between :]:
                    document.log(notice.page, "a table's continuation", notice.text)
                del kept[len(kept) - between :]
                _append(first, block, document)
                last_part[first] = block
                continue
        kept.append(block)
    return kept


def _append(table: Block, part: Block, document: Document) -> None:
    repeated = next(
        (n for n, (a, b) in enumerate(zip(table.rows, part.rows, strict=False)) if a != b),
        min(len(table.rows), len(part.rows), 1),
    )
    for row in part.rows[:repeated]:
        document.log(part.page, "a table's repeated head", " | ".join(row))
    rows = part.rows[repeated:]
    # A row that the page's end cut in two has an empty first cell, under cells that stop in mid-sentence.
    if (
        rows
        and not rows[0][0]
        and all(len(old) > 10 and old[-1] != "。" for old, new in zip(table.rows[-1], rows[0], strict=False) if new)
    ):
        table.rows[-1] = [joined(halves) for halves in zip(table.rows[-1], rows.pop(0), strict=True)]
    table.rows += rows
