"""Deciding which blocks are headings."""

import re
from itertools import pairwise

from jdococr.corpus.document import EXACT, GUESSED, MEASURED, Block, ParsedDocument
from jdococr.corpus.rules import patterns
from jdococr.corpus.rules.headings.by_type import find_by_type
from jdococr.corpus.rules.headings.by_wording import find_isolated, find_numbered, find_titles
from jdococr.corpus.rules.headings.levels import numbering_depth, set_levels
from jdococr.layout.figure_text import REMARK_START
from jdococr.layout.page import BODY, HEADING, NOTE

_MAX_LINES, _MAX_EMS = 3, 70
# A heading's text starts within this many blocks.
_MAX_BLOCKS_TO_TEXT = 8
_SENTENCE = re.compile("[。．]|[.!?](?: |$)|.{60}")


def mark_headings(blocks: list[Block], document: ParsedDocument, body_size: float) -> None:
    blocks = [block for block in blocks if block.role != NOTE]
    for block in blocks:  # An OCR engine may mistake a bold sentence for a heading, and an author may style one so.
        if block.role == HEADING and (block.text.endswith("。") or len(block.lines) > _MAX_LINES + 1):
            block.role = BODY
    candidates = {block for block in blocks if block.role == BODY and _could_be_heading(block)}
    candidates -= {block for last, block in pairwise(blocks) if _is_in_mid_sentence(last, block)}
    # A table of contents lists 第1章, 第2章 with nothing between them.
    siblings = (pair for pair in pairwise(blocks) if numbering_depth(pair[0].text) == numbering_depth(pair[1].text))
    unlisted = candidates - {block for pair in siblings for block in pair if patterns.DIVISION.match(block.text)}
    found = set(find_by_type(blocks, candidates, document, body_size) if document.geometry != GUESSED else ())
    if document.geometry == EXACT and len(found) + sum(block.role == HEADING for block in blocks) < 2:
        found.update(find_isolated(blocks, candidates, document))
    found.update(block for block in unlisted if patterns.DIVISION.match(block.text) and len(block.lines) == 1)
    for block in (*found, *find_numbered(blocks, unlisted)):
        block.role = HEADING
    for block in _with_nothing_under(blocks, document.tolerance) if document.geometry == MEASURED else ():
        block.role = BODY
    titles = set(find_titles(blocks, candidates, document) if document.geometry == EXACT else ())
    for block in titles:
        block.role = HEADING
    set_levels([block for block in blocks if block.role == HEADING], titles, document)


def _could_be_heading(block: Block) -> bool:
    text = block.text
    return (
        len(block.lines) <= _MAX_LINES
        and sum(line.span.width / line.size for line in block.lines) <= _MAX_EMS
        and any(character.isalnum() for character in text)
        and "://" not in text
        and not text.endswith(("。", "、", "，", ","))
        and not (text.endswith((".", "．")) and len(text) > 20)
        and not patterns.LEADER.search(text)
        and not REMARK_START.match(text)
        # A full line that ends in a number belongs to a table of contents.
        and not (block.lines[-1].room < block.lines[-1].size and re.search(r"\s\d+$", text))
    )


def _is_in_mid_sentence(last: Block, block: Block) -> bool:
    """A full line may have other type than the lines around it, though it only continues their sentence."""
    if last.role != BODY or len(last.lines) < 2 or not block.lines or not re.search("[。．]", last.text):
        return False
    are_full = last.lines[-1].room < last.size and block.lines[0].room < block.size
    return are_full and not patterns.SENTENCE_END.search(last.text)


def _with_nothing_under(blocks: list[Block], tolerance: float) -> list[Block]:
    """Return the headings that lead to no text. They are the display type of a cover, a poster or a diagram."""
    found = []
    for index, block in [(n, block) for n, block in enumerate(blocks) if block.role == HEADING][1:]:
        section = blocks[index + 1 : index + _MAX_BLOCKS_TO_TEXT]
        ends = (n for n, b in enumerate(section) if b.role == HEADING and b.size >= block.size * (1 - tolerance / 2))
        if not any(other.table or _SENTENCE.search(other.text) for other in section[: next(ends, None)]):
            found.append(block)
    return [block for block in found if not numbering_depth(block.text)]
