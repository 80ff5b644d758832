"""Headings that look like the text around them. Word processors' papers and laws show them by wording and place."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from jdococr.corpus.document import Block, ParsedDocument
from jdococr.corpus.rules import patterns
from jdococr.layout.page import BODY, HEADING, Line
from jdococr.metrics.text import normalise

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
_MAX_TITLE_CHARACTERS, _MAX_BLOCKS_BEFORE_TITLE = 50, 8


def mark_declared_headings(document: ParsedDocument) -> None:
    """Mark the lines that the PDF itself calls headings, by a tag or by a bookmark."""
    titles = defaultdict(set)
    for page, title in document.bookmarks:
        titles[page].add(_words(title))
    for layout in document.layouts:
        lines, wanted = layout.lines, titles[layout.number] - {""}
        found: dict[str, list[Line]] = {}
        for index, line in enumerate(lines):
            if line.tag and line.tag.role == HEADING and line.role == BODY:
                line.role = HEADING
            for parts in (lines[index : index + count] for count in (1, 2)) if wanted else ():
                words = _words("".join(part.text for part in parts))
                is_better = words not in found or (line.size, line.weight) > (
                    found[words][0].size,
                    found[words][0].weight,
                )
                if words in wanted and is_better and _words(line.text) and line.size == parts[-1].size:
                    found[words] = parts
        for line in (line for parts in found.values() for line in parts if line.role == BODY):
            line.role = HEADING


def find_numbered_headings(blocks: Sequence[Block], candidates: set[Block]) -> Iterator[Block]:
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
                yield from (blocks[n] for n in headed)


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
            elif _is_title(block) and not _FORMALITY.search(block.text) and not patterns.ITEM.match(block.text):
                line = block.lines[0]
                page_middle = (pages[page].height if line.vertical else pages[page].width) / 2
                is_centred = abs(line.span.centre[0] - page_middle) < 1.5 * line.size and line.indent > 1.5 * line.size
                is_set_in = is_first and line.room >= line.indent - 2 * line.size
                if is_centred or (is_set_in and (not index or line.indent > 0.9 * line.size)):
                    yield block
                    break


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


def _words(text: str) -> str:
    """Return a heading's letters and digits without its number, which a bookmark may or may not have."""
    text = re.sub(r"^\s*(?:第\s*\w{1,4}\s*[部章節]|付録\s*[A-Z]|[A-Z]?[\d.]+(?=\s)|[A-Z](?=\s))", "", text)
    return "".join(filter(str.isalnum, normalise(text))).lower()
