"""Heading levels. Size counts first and weight second. Within one style, 2.1 is below 2, and a 節 is below a 章."""

import math
from collections import Counter
from itertools import takewhile
from typing import NamedTuple

from jdococr.corpus.document import MEASURED, Block, ParsedDocument
from jdococr.corpus.rules import patterns
from jdococr.layout.page import BODY

# An OCR engine's boxes are too rough to tell more than three sizes apart.
_MAX_LEVEL, _MAX_MEASURED_LEVEL = 6, 3
# A title that is no larger than the headings under it gets this depth, so that it ranks above them.
_TITLE = -1


class _HeadingStyle(NamedTuple):
    """The look of a heading. A style that sorts first has the higher level."""

    minus_size: float
    is_light: bool
    depth: int


def set_levels(headings: list[Block], titles: set[Block], document: ParsedDocument) -> None:
    styles = _styles(headings, document.tolerance)
    styles |= {block: styles[block]._replace(depth=_TITLE) for block in titles}
    # An author or a date under the title is large too. Unlike any later heading, it is far from the margin.
    later = {styles[block] for block in headings if block.page > headings[0].page and _is_inset(block)}
    for block in takewhile(lambda block: block.page == headings[0].page and _is_inset(block), headings[1:]):
        if (
            styles[block][:2] > styles[headings[0]][:2]
            and styles[block] not in later
            and not numbering_depth(block.text)
        ):
            block.role = BODY
            del styles[block]
    levels = _levels(list(styles.values()))
    for block, style in styles.items():
        block.level = min(_MAX_MEASURED_LEVEL if document.geometry == MEASURED else _MAX_LEVEL, levels[style])


def numbering_depth(text: str) -> int:
    """Return how deep the heading's numbering is, or 0 if it has none."""
    return (patterns.section_label(text) or (0,))[0]


def _styles(headings: list[Block], tolerance: float) -> dict[Block, _HeadingStyle]:
    steps, last = {}, math.inf
    for size in sorted({block.size for block in headings}, reverse=True):
        steps[size] = last = size if size < (1 - 0.7 * tolerance) * last else last
    styles = {
        block: _HeadingStyle(-steps[block.size], block.weight < 2, numbering_depth(block.text)) for block in headings
    }
    # TeX sets Latin larger than Japanese, so sections that are numbered alike may differ in size.
    counted = Counter(styles.values()).most_common()[::-1]
    common = {style.depth: style for style, _ in counted if style.depth > patterns.LAST_NAMED_DEPTH}
    for block, style in styles.items():
        if style.depth in common and 0.9 < style.minus_size / common[style.depth].minus_size < 1.1:
            styles[block] = common[style.depth]
    # Headings without a number join the highest numbered ones of the same size and weight.
    highest = {style[:2]: style for style in sorted(set(styles.values()), reverse=True) if style.depth}
    return {block: style if style.depth else highest.get(style[:2], style) for block, style in styles.items()}


def _levels(in_order: list[_HeadingStyle]) -> dict[_HeadingStyle, int]:
    """Put each style one level below those that it often follows, so that a rare banner does not lower the rest."""
    parents = {style: Counter[_HeadingStyle]() for style in sorted(in_order)}
    ancestors: list[_HeadingStyle] = []
    for style in in_order:
        ancestors = [other for other in ancestors if other < style]
        parents[style].update(ancestors[-1:])
        ancestors.append(style)
    levels: dict[_HeadingStyle, int] = {}
    for style, counts in parents.items():
        levels[style] = 1 + max((levels[other] for other in counts if counts[other] >= 0.2 * counts.total()), default=0)
    return levels


def _is_inset(block: Block) -> bool:
    return block.lines[0].indent > 3 * block.lines[0].size
