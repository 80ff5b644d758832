"""Finding headings. Their font size is judged with the paper's mixture of two Gaussians."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise
from statistics import fmean

import numpy as np

from jdococr.corpus.document import EXACT, GUESSED, MEASURED, Block, ParsedDocument
from jdococr.corpus.rules import patterns
from jdococr.corpus.rules.levels import numbering_depth, set_levels
from jdococr.corpus.rules.outline import find_numbered_headings, find_titles
from jdococr.layout.figure_text import REMARK_START
from jdococr.layout.page import BODY, CAPTION, CJK, HEADING, NOTE, median_size

_MAX_LINES, _MAX_EMS = 3, 70
# These are numbers of blocks.
_LOOK_AHEAD, _MIN_LIST = 4, 3


def mark_headings(blocks: list[Block], document: ParsedDocument, body_size: float) -> None:
    blocks = [block for block in blocks if block.role != NOTE]
    text = [block for block in blocks if block.role in (BODY, HEADING)]
    for block in text:  # An OCR engine may mistake a bold sentence for a heading, and an author may style one as such.
        if block.text.endswith("。") or (block.role == HEADING and len(block.lines) > _MAX_LINES + 1):
            block.role = BODY
    candidates = {block for block in text if block.role == BODY and _could_be_heading(block)}
    # A line in the middle of a sentence may have other type than the lines around it.
    candidates -= {
        block
        for last, block in pairwise(blocks)
        if _breaks_off(last) and block.lines and block.lines[0].room < block.size
    }
    # A table of contents lists 第1章, 第2章 with nothing between them.
    siblings = (pair for pair in pairwise(blocks) if 0 < numbering_depth(pair[0].text) == numbering_depth(pair[1].text))
    listed = {block for pair in siblings for block in pair}
    found = {b for b in candidates - listed if patterns.DIVISION.match(b.text) and len(b.lines) == 1}
    if document.geometry != GUESSED:
        found.update(_find_by_type(blocks, candidates, document, body_size))
    found.update(find_numbered_headings(blocks, candidates - {b for b in listed if patterns.DIVISION.match(b.text)}))
    for block in found:
        block.role = HEADING
    for block in _with_nothing_under(blocks, document.tolerance) if document.geometry == MEASURED else ():
        block.role = BODY
    titles = set(find_titles(blocks, candidates, document) if document.geometry == EXACT else ())
    for block in titles:
        block.role = HEADING
    set_levels([block for block in text if block.role == HEADING], titles, document)


def _find_by_type(
    blocks: list[Block], candidates: set[Block], document: ParsedDocument, body_size: float
) -> Iterator[Block]:
    """Yield the candidates that are larger or heavier than the text that they head."""
    text, tolerance = [block for block in blocks if block.role in (BODY, HEADING)], document.tolerance
    threshold = _threshold(text, [block for block in text if block in candidates], body_size, tolerance)
    weights = Counter[float]()
    for line in (line for block in text for line in block.lines):
        weights[line.weight] += len(line.text)
    body_weight = max(weights, key=weights.__getitem__, default=0)
    captions = [block for block in blocks if block.role == CAPTION]
    captioned = {
        layout.number: [
            figure
            for figure in layout.figures
            if any(c.page == layout.number and c.lines[0].box.share_in(figure.expanded(2 * c.size)) for c in captions)
        ]
        for layout in document.layouts
    }
    yield from _slide_titles(blocks, candidates, document)
    in_lists = set(_lists(blocks, candidates, tolerance))
    for index, block in enumerate(blocks):
        if block not in candidates or block in in_lists:
            continue
        following = blocks[index + 1 : index + 1 + _LOOK_AHEAD]
        # A box or a column may have type of its own, so the block is compared with the first prose after it.
        prose = next(
            (b for b in following if b.role == BODY and b not in candidates and b.page <= block.page + 1), None
        )
        on_page = [b.size for b in following if b.lines and b.page == block.page]
        size, weight = (prose.size, prose.weight) if prose else (max(body_size, min(on_page, default=0)), body_weight)
        if block.text[0] in patterns.BULLETS and (not prose or following[0].text[:1] in patterns.BULLETS):
            continue
        if block.text[0] == "•" or any(block.lines[0].box.share_in(box) > 0.9 for box in captioned[block.page]):
            continue
        is_japanese = bool(CJK.search(block.text))
        is_heavy = block.weight > weight and block.size > (1 - tolerance) * size and (bool(prose) or bool(following))
        # Among Mincho, a line of Gothic is a heading. In Latin text, sans-serif is just as often a name or a command.
        stands_out = is_heavy and len(block.lines) <= 2 and (block.weight >= 2 or is_japanese)
        stands_out &= block.weight > body_weight and (bool(prose) or block.size > (1 - tolerance) * body_size)
        is_plain = document.geometry == EXACT and not is_japanese and block.size < 1.12 * body_size
        is_large = block.size > threshold and not is_plain and block.size > (1 + tolerance) * min(size, 1.5 * body_size)
        is_in_box = document.geometry == EXACT and bool(prose) and block.size > max(1.15 * size, 0.96 * body_size)
        if is_large or stands_out or (is_in_box and size > 0.75 * body_size and is_heavy):
            yield block


def _slide_titles(blocks: list[Block], candidates: set[Block], document: ParsedDocument) -> Iterator[Block]:
    """Yield the top line of each wide page if it is larger than the rest. A deck's type changes from slide to slide."""
    wide = {layout.number: layout for layout in document.layouts if layout.width > layout.height and layout.lines}
    for page, group in groupby(blocks, lambda block: block.page):
        if page in wide and document.geometry == EXACT and (own := [block for block in group if block.lines]):
            top = min(own, key=lambda block: block.lines[0].box.y0)
            rest = [line for block in own if block is not top for line in block.lines]
            is_at_top = top.lines[0].box.y0 < 0.2 * wide[page].height and not top.lines[0].vertical
            if top in candidates and is_at_top and rest and top.size > 1.1 * median_size(rest):
                yield top


def _with_nothing_under(blocks: list[Block], tolerance: float) -> list[Block]:
    """Return the headings that lead to no text. They are the display type of a cover, a poster or a diagram."""
    found = []
    for index, block in [(n, block) for n, block in enumerate(blocks) if block.role == HEADING][1:]:
        section = blocks[index + 1 : index + 2 * _LOOK_AHEAD]
        ends = (n for n, b in enumerate(section) if b.role == HEADING and b.size >= block.size * (1 - tolerance / 2))
        section = section[: next(ends, None)]
        if not any(
            other.table or re.search("[。．]|[.!?](?: |$)", other.text) or len(other.text) > 60 for other in section
        ):
            found.append(block)
    return [block for block in found if not numbering_depth(block.text)]


def _lists(blocks: list[Block], candidates: set[Block], tolerance: float) -> Iterator[Block]:
    """Yield the candidates that stand in a row of short lines of one size. A heading has text under it."""
    row: list[Block] = []
    for block in [*blocks, None]:
        is_same = block in candidates and bool(row) and abs(block.size / row[-1].size - 1) < min(tolerance, 0.12)
        if block is None or not (is_same and block.page == row[-1].page):
            depths = [numbering_depth(member.text) for member in row]
            # Headings of several ranks may follow each other, and the last of a row may head what comes next.
            if (
                len(row) >= _MIN_LIST
                and len(set(depths)) < len(row) - 1
                and (row[0].page > blocks[0].page or len(row) > 4)
            ):
                common = Counter(zip(depths, (member.weight for member in row), strict=True)).most_common(1)[0][0]
                yield from (
                    m for m, depth in zip(row, depths, strict=True) if depth == common[0] and m.weight <= common[1] + 1
                )
            row = []
        if block in candidates:
            row.append(block)


def _breaks_off(block: Block) -> bool:
    is_long = block.role == BODY and len(block.lines) > 1 and "。" in block.text.replace("．", "。")
    return is_long and block.lines[-1].room < block.size and not patterns.SENTENCE_END.search(block.text)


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


def _threshold(text: list[Block], candidates: list[Block], body_size: float, tolerance: float) -> float:
    """Return the font size above which a block more likely belongs to the headings' component than to the text's."""
    min_size = (1 + tolerance) * body_size
    larger = [block.size for block in candidates if block.size > min_size]
    if not larger:
        return np.inf
    # Small type is no evidence either way, and one huge title would make the headings' component too wide.
    samples = np.clip([block.size / body_size for block in text], 1, 2)[:, None]
    if len(samples) < 4 or min(larger) > (1 + 4 * tolerance) * body_size:  # The sizes are already clearly separated.
        return min_size
    from sklearn.mixture import GaussianMixture  # The import takes longer than converting most documents.

    labelled = [block.size for block in text if block.role == HEADING and block.size > min_size]
    means = [[1], [min(2, fmean(labelled or larger) / body_size)]]
    mixture = GaussianMixture(2, means_init=means, reg_covar=(tolerance / 3) ** 2, init_params="random", random_state=0)
    sizes = np.linspace(1 + tolerance, 2, 200)[:, None]
    is_heading = mixture.fit(samples).predict(sizes) == mixture.means_.argmax()
    return float(sizes[is_heading.argmax() if is_heading.any() else -1, 0] * body_size)
