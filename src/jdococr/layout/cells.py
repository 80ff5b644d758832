"""The text of a table's cells. One cell may hold wrapped words, several entries, or entries with their amounts."""

import re
from bisect import bisect
from collections.abc import Sequence
from itertools import pairwise

from jdococr.layout.page import RUBY, Line, join_lines
from jdococr.layout.reading_order import in_reading_order

AMOUNT = re.compile(r"[(（]?[-−△▲+¥￥$]?\s*\d[\d,，.．\s]*(?:[千万億百]*[円点人件]|[%％])?[)）]?")


def row_texts(cells: Sequence[Sequence[Line]]) -> list[list[str]]:
    """Return the texts of one ruled row. It holds several rows if a cell is a list and another lines up with it."""
    cells = [[line for line in cell if line.role != RUBY] for cell in cells]
    stacks = [[x for x in in_reading_order(cell) if isinstance(x, Line)] for cell in cells if len(cell) > 1]
    longest = max(filter(_is_list, stacks), key=len, default=[])
    tops, is_amounts = [line.span.y0 for line in longest], all(AMOUNT.fullmatch(line.text) for line in longest)

    def lines_up(stack: list[Line]) -> bool:
        has_tops = all(any(abs(line.span.y0 - top) < 0.3 * line.size for line in stack) for top in tops)
        return has_tops and (is_amounts or (len(stack) == len(tops) and not _is_wrapped(stack)))

    if not tops or sum(map(lines_up, stacks)) < 2 or len({line.vertical for cell in cells for line in cell}) > 1:
        return [[cell_text(cell) for cell in cells]]

    def row_of(line: Line) -> int:
        return bisect(tops, line.span.centre[1], 1) - 1

    return [[cell_text([x for x in cell if row_of(x) == row]) for cell in cells] for row in range(len(tops))]


def cell_text(pieces: Sequence[Line]) -> str:
    """Join wrapped lines, and part entries with a wide space. An amount follows all the words that it stands beside."""
    pieces = [piece for piece in pieces if piece.role != RUBY]
    if len(pieces) < 2:
        return pieces[0].text if pieces else ""
    amounts = [piece for piece in pieces if AMOUNT.fullmatch(piece.text) and _follows_words(piece, pieces)]
    lines = [line for line in in_reading_order([p for p in pieces if p not in amounts]) if isinstance(line, Line)]
    entries: list[tuple[list[str], list[str]]] = []
    for last, line in zip([None, *lines], lines, strict=False):
        beside = [amount.text for amount in amounts if amount.span.overlap(line.span)[1] > 0.5 * amount.size]
        amounts = [amount for amount in amounts if amount.span.overlap(line.span)[1] <= 0.5 * amount.size]
        if last is None or (beside and entries[-1][1]) or _ends_entry(last, line):
            entries.append(([], []))
        entries[-1][0].append(line.text)
        entries[-1][1].extend(beside)
    texts = [text for words, own in entries for text in (join_lines(words), *own)]
    return "　".join([*texts, *(amount.text for amount in amounts)])


def _is_list(lines: list[Line]) -> bool:
    """Return whether each line is an entry: all are amounts, all end in a bracket, or a later one is clearly longer."""
    if len(lines) < 2 or all(AMOUNT.fullmatch(line.text) for line in lines):
        return len(lines) > 1
    is_ragged = any(line.room > 1.5 * line.size for line in lines[:-1])
    is_flush = all(line.indent < 0.3 * line.size for line in lines)
    return is_flush and (is_ragged or all(line.text[-1] in ")）" for line in lines))


def _is_wrapped(lines: list[Line]) -> bool:
    are_full = [line.room < 0.6 * line.size and line.span.width > 8 * line.size for line in lines]
    return any("。" in line.text for line in lines) or any(map(all, pairwise(are_full[:-1])))


def _follows_words(amount: Line, pieces: Sequence[Line]) -> bool:
    row = [piece for piece in pieces if piece is not amount and piece.span.overlap(amount.span)[1] > 0.5 * amount.size]
    return all(piece.span.x1 <= amount.span.x0 for piece in row) and any(not AMOUNT.fullmatch(p.text) for p in row)


def _ends_entry(last: Line, line: Line) -> bool:
    """Two numbers never run together, and a line that is much shorter than the cell's text was not wrapped."""
    are_numbers = AMOUNT.fullmatch(last.text) and line.text[0].isdigit()
    is_short = last.room > 2.2 * last.size and last.indent < last.room / 2 and not last.text.isascii()
    return bool(are_numbers or is_short or (last.size < 0.85 * line.size and line.text[0].isdigit()))
