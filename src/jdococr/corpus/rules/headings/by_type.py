"""Headings that are larger or heavier than their text. Size is judged with the paper's mixture of two Gaussians."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from statistics import fmean

import numpy as np

from jdococr.corpus.document import EXACT, Block, ParsedDocument
from jdococr.corpus.rules import patterns
from jdococr.corpus.rules.headings.levels import numbering_depth
from jdococr.corpus.rules.headings.mixture import Mixture
from jdococr.layout.boxes import Box
from jdococr.layout.page import BODY, CAPTION, CJK, HEADING, median_size

# These are numbers of blocks.
_LOOK_AHEAD, _MIN_LIST = 4, 3


def find_by_type(
    blocks: list[Block], candidates: set[Block], document: ParsedDocument, body_size: float
) -> Iterator[Block]:
    text, tolerance = [block for block in blocks if block.role in (BODY, HEADING)], document.tolerance
    threshold = _threshold(text, [block for block in text if block in candidates], body_size, tolerance)
    weights = Counter[float]()
    for line in (line for block in text for line in block.lines):
        weights[line.weight] += len(line.text)
    body_weight = max(weights, key=weights.__getitem__, default=0)
    yield from _slide_titles(blocks, candidates, document)
    eligible = candidates.difference(_lists(blocks, candidates, tolerance), _in_figures(blocks, document))
    for index, block in ((index, block) for index, block in enumerate(blocks) if block in eligible):
        # A box or a column may have type of its own, so the block is compared with the first prose after it.
        following = [other for other in blocks[index + 1 : index + 1 + _LOOK_AHEAD] if other.page <= block.page + 1]
        prose = next((other for other in following if other.role == BODY and other not in candidates), None)
        on_page = [other.size for other in following if other.lines and other.page == block.page]
        size, weight = (prose.size, prose.weight) if prose else (max(body_size, min(on_page, default=0)), body_weight)
        # A heading may start with a square or a circle, but then sentences follow it and not further bullets.
        is_bullet = block.text[0] in patterns.BULLETS
        if is_bullet and (block.text[0] in "•〓" or not prose or following[0].text[:1] in patterns.BULLETS):
            continue
        is_japanese = bool(CJK.search(block.text))
        is_heavy = bool(following) and block.weight > weight and block.size > (1 - tolerance) * size
        # Among Mincho, a line of Gothic is a heading. In Latin text, sans-serif is just as often a name or a command.
        stands_out = block.weight > body_weight and len(block.lines) <= 2 and (block.weight >= 2 or is_japanese)
        is_plain = document.geometry == EXACT and not is_japanese and block.size < 1.12 * body_size
        is_large = block.size > threshold and not is_plain and block.size > (1 + tolerance) * min(size, 1.5 * body_size)
        heads_a_box = size > 0.75 * body_size and block.size > max(1.15 * size, 0.96 * body_size)
        if is_large or (is_heavy and (stands_out or heads_a_box)):
            yield block


def _in_figures(blocks: list[Block], document: ParsedDocument) -> Iterator[Block]:
    """Yield the blocks that lie in a figure with a caption."""
    figures, captioned = (
        {layout.number: layout.figures for layout in document.layouts},
        defaultdict[int, list[Box]](list),
    )
    for caption in (block for block in blocks if block.role == CAPTION):
        box = caption.lines[0].box.expanded(2 * caption.size)
        captioned[caption.page] += (figure for figure in figures[caption.page] if box.share_in(figure))
    for block in blocks:
        if block.lines and any(block.lines[0].box.share_in(figure) > 0.9 for figure in captioned[block.page]):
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


def _lists(blocks: list[Block], candidates: set[Block], tolerance: float) -> Iterator[Block]:
    """Yield the candidates that stand in a row of short lines of one size. A heading has text under it."""
    rows: list[list[Block]] = []
    for last, block in zip([None, *blocks], blocks, strict=False):
        if block in candidates:
            follows = last is not None and last in candidates and last.page == block.page
            if not (follows and abs(block.size / rows[-1][-1].size - 1) < min(tolerance, 0.12)):
                rows.append([])
            rows[-1].append(block)
    for row in rows:
        # A title page has a few such lines, and so have headings of several ranks that follow each other.
        depths, is_cover = [numbering_depth(block.text) for block in row], row[0].page == blocks[0].page
        if len(row) >= _MIN_LIST + 2 * is_cover and len(set(depths)) < len(row) - 1:
            depth, weight = Counter(zip(depths, (block.weight for block in row), strict=True)).most_common(1)[0][0]
            yield from (b for b, own in zip(row, depths, strict=True) if own == depth and b.weight <= weight + 1)


def _threshold(text: list[Block], candidates: list[Block], body_size: float, tolerance: float) -> float:
    """Return the font size above which a block more likely belongs to the headings' component than to the text's."""
    min_size = (1 + tolerance) * body_size
    larger = [block.size for block in candidates if block.size > min_size]
    if not larger:
        return np.inf
    # Small type is no evidence either way, and one huge title would make the headings' component too wide.
    samples = np.clip([block.size / body_size for block in text], 1, 2)
    if len(samples) < 4 or min(larger) > (1 + 4 * tolerance) * body_size:  # The sizes are already clearly separated.
        return min_size
    labelled = [block.size for block in text if block.role == HEADING and block.size > min_size]
    mixture = Mixture.fit(samples, (1, min(2, fmean(labelled or larger) / body_size)), (tolerance / 3) ** 2)
    sizes = np.linspace(1 + tolerance, 2, 200)
    is_heading = mixture.posterior(sizes).argmax(axis=1) == mixture.means.argmax()
    return float(sizes[is_heading.argmax() if is_heading.any() else -1] * body_size)
