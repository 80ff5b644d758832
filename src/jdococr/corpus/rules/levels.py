"""The levels of headings. Larger comes before heavier, and within one style 2.1 is below 2 and a 節 below a 章."""

import math
import re
from collections import Counter
from itertools import takewhile
from typing import NamedTuple

from jdococr.corpus.document import MEASURED, Block, ParsedDocument
from jdococr.corpus.rules import patterns
from jdococr.layout.page import BODY

# An engine's boxes are too rough to tell more sizes apart.
_DEEPEST, _DEEPEST_MEASURED = 6, 3
_SECTION_NUMBER = re.compile(r"\d+(?:[.．]\d+)*(?=[ 　.．].)")
# Depths above this are those of 1, 1.1 and so on.
_DOTTED = 10


class _Style(NamedTuple):
    """The less comes first."""

    smallness: float
    is_light: bool
    depth: int


def set_levels(headings: list[Block], document: ParsedDocument) -> None:
    styles = _styles(headings, document.slack)
    # An author or a date under the title is large too, and stands away from the margin as no later heading does.
    later = {styles[block] for block in headings if block.page > headings[0].page and _is_inset(block)}
    for block in takewhile(lambda block: block.page == headings[0].page and _is_inset(block), headings[1:]):
        if styles[block] > styles[headings[0]] and styles[block] not in later and not depth_of(block.text):
            block.role = BODY
            del styles[block]
    levels = _levels(list(styles.values()))
    for block, style in styles.items():
        block.level = min(_DEEPEST_MEASURED if document.geometry == MEASURED else _DEEPEST, levels[style])


def depth_of(text: str) -> int:
    """Of its numbering, or 0."""
    if unit := patterns.DIVISION.match(text):
        return 1 + patterns.DIVISIONS.index(unit[1])
    number = _SECTION_NUMBER.match(text)
    return _DOTTED + len(re.split("[.．]", number[0])) if number else 0


def _styles(headings: list[Block], slack: float) -> dict[Block, _Style]:
    steps, last = {}, math.inf
    for size in sorted({block.size for block in headings}, reverse=True):
        steps[size] = last = size if size < (1 - 0.7 * slack) * last else last
    styles = {block: _Style(-steps[block.size], block.weight < 2, depth_of(block.text)) for block in headings}
    # TeX sets Latin larger than Japanese, so sections that are numbered alike may differ in size.
    usual = {style.depth: style for style, _ in Counter(styles.values()).most_common()[::-1] if style.depth > _DOTTED}
    for block, style in styles.items():
        if style.depth in usual and 0.9 < style.smallness / usual[style.depth].smallness < 1.1:
            styles[block] = usual[style.depth]
    # Headings without a number go with the highest numbered ones of their type.
    highest = {style[:2]: style for style in sorted(set(styles.values()), reverse=True) if style.depth}
    return {block: style if style.depth else highest.get(style[:2], style) for block, style in styles.items()}


def _levels(in_order: list[_Style]) -> dict[_Style, int]:
    """A style is one below those that it often comes under, so that a rare banner does not push the rest down."""
    parents = {style: Counter[_Style]() for style in sorted(in_order)}
    above: list[_Style] = []
    for style in in_order:
        above = [other for other in above if other < style]
        parents[style].update(above[-1:])
        above.append(style)
    levels: dict[_Style, int] = {}
    for style, found in parents.items():
        levels[style] = 1 + max((levels[other] for other in found if found[other] >= 0.2 * found.total()), default=0)
    return levels


def _is_inset(block: Block) -> bool:
    return block.lines[0].indent > 3 * block.lines[0].size
