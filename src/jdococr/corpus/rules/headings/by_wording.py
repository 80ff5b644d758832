"""Headings that look like the text around them. Word processors' papers and laws show them by wording and place."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from statistics import median

from jdococr.corpus.document import Block, ParsedDocument
from jdococr.corpus.rules import patterns
from jdococr.layout.page import BODY, HEADING, Line, PageLayout

_FIRST = re.compile("[1１]|一|Ⅰ")
_NOT_A_TITLE = re.compile(
    r"\d[\d,，.．]*\s*(?:[点円名人件]|[千万億]円|[%％])\W*$|[:：]"
    r"|[(（](?:.?略|新設|削[る除]|[注例]\d*)[)）]|こと$|　\d+$"
)
# These stand at the head of a paper beside its title: a date, a document's number, and a person with their office.
_FORMALITY = re.compile(
    r"\d\s*月|[年月]\s*\S*日|号$|[殿様]$|各位|[長臣事]　"
    r"|^\W*\d+\W*$|^[別資参様][添紙料考式表]\W?\s*\S{0,4}$|^\W?案\W?$"
)
_JAPANESE_WORD = re.compile("[ぁ-んァ-ヶ一-鿿]")
# A bare heading has neither a number nor type of its own.
_MAX_TITLE_CHARACTERS, _MAX_BARE_CHARACTERS, _MAX_BLOCKS_BEFORE_TITLE = 50, 20, 8


def find_numbered(blocks: Sequence[Block], candidates: set[Block]) -> Iterator[Block]:
    """Yield the titles of each numbered series in which most members are a short title with text under it."""
    series = defaultdict[int, list[list[int]]](lambda: [[]])
    for index, block in enumerate(blocks):
        if block.role in (BODY, HEADING) and (label := patterns.section_label(block.text)):
            depth, number = label
            series[depth] += [[]] * bool(_FIRST.fullmatch(number))
            series[depth][-1].append(index)
    for depth, runs in series.items():
        for run in runs:
            ends = [*run[1:], len(blocks)]
            # A label such as 別添3 on a paper's first line names the paper, and its title follows.
            titles = [n for n in run if blocks[n] in candidates and _is_title(blocks[n])]
            titles = [n for n in titles if n or not _FORMALITY.search(blocks[n].text)]
            headed = {n for n, end in zip(run, ends, strict=False) if _has_text(blocks, n, end, depth)} & set(titles)
            is_named = depth <= patterns.LAST_NAMED_DEPTH
            if is_named or (len(headed) >= 2 and len(headed) >= 0.6 * len(run)):
                yield from (
                    blocks[n] for n in titles if n in headed or (not is_named and n + 1 not in (*run, len(blocks)))
                )


def find_isolated(blocks: Sequence[Block], candidates: set[Block], document: ParsedDocument) -> Iterator[Block]:
    """Yield the short lines that follow a blank line, and are centred or stand out from the paragraph under them."""
    layouts = {layout.number: layout for layout in document.layouts}
    steps = [b.span.y0 - a.span.y0 for block in blocks for a, b in pairwise(block.lines) if b.span.y0 > a.span.y0]
    pitch, at_margin = median(steps or [math.inf]), []
    for last, block, following in zip(blocks, blocks[1:], blocks[2:], strict=False):
        if block not in candidates or len(block.lines) > 1 or not last.lines or not _is_plain_title(block):
            continue
        line = block.lines[0]
        if last.page == block.page and line.span.y0 - last.lines[-1].span.y0 < 1.7 * pitch:
            continue
        if _is_centred(line, layouts[block.page]) and last.page == block.page and len(block.text) > 4:
            yield block
        elif len(block.text) <= _MAX_BARE_CHARACTERS and "。" in following.text and last.text.endswith("。"):
            at_margin += [block] * (line.indent < following.lines[0].indent - 0.5 * line.size)
    yield from at_margin if len(at_margin) > 1 else ()


def find_titles(blocks: Sequence[Block], candidates: set[Block], document: ParsedDocument) -> Iterator[Block]:
    """Yield the title at the top of the first page, and those in the middle of the top of later pages."""
    pages = {layout.number: layout for layout in document.layouts}
    for position, (page, group) in enumerate(groupby(blocks, lambda block: block.page)):
        is_first = not position
        for index, block in zip(range(_MAX_BLOCKS_BEFORE_TITLE), group, strict=False):
            if block.role != BODY or block not in candidates:
                is_first = is_first and block.role != HEADING and "。" not in block.text
                if block.table or (block.role != HEADING and not is_first):
                    break
            elif _is_plain_title(block):
                line = block.lines[0]
                is_set_in = is_first and line.room >= line.indent - 2 * line.size
                if _is_centred(line, pages[page]) or (is_set_in and (not index or line.indent > 0.9 * line.size)):
                    yield block
                    break


def _is_centred(line: Line, layout: PageLayout) -> bool:
    middle = (layout.height if line.vertical else layout.width) / 2
    offset = min(abs(line.span.centre[0] - middle), abs(line.indent - line.room) / 2)
    return offset < 1.5 * line.size < min(line.indent, line.room)


def _is_plain_title(block: Block) -> bool:
    return _is_title(block) and not _FORMALITY.search(block.text) and not patterns.ITEM.match(block.text)


def _is_title(block: Block) -> bool:
    is_short = len(block.text) <= _MAX_TITLE_CHARACTERS and "。" not in block.text
    # Such papers are Japanese. A numbered line in Latin letters is more often a formula or a line of code.
    return is_short and bool(_JAPANESE_WORD.search(block.text)) and not _NOT_A_TITLE.search(block.text)


def _has_text(blocks: Sequence[Block], start: int, end: int, depth: int) -> bool:
    """Return whether sentences, a table or a list follow the block before the next section of its rank starts."""
    following = blocks[start + 1 : min(end, start + 12)]
    if patterns.BRACKETED.fullmatch(blocks[start].text) and depth > patterns.LAST_NAMED_DEPTH:
        first = blocks[start].lines[0]
        return first.indent < 4 * first.size and any("。" in block.text for block in following[:1])
    for count, block in enumerate(following, 1):
        if (label := patterns.section_label(block.text)) and label[0] <= min(depth, patterns.LAST_NAMED_DEPTH):
            return False
        if block.table or "。" in block.text or patterns.SENTENCE_END.search(block.text):
            return True
        if count >= (2 if depth <= patterns.LAST_NAMED_DEPTH else 6):
            return True
    return False
