"""Finding headings by their font size, with the paper's mixture of two Gaussians."""

import re
from collections import Counter
from itertools import pairwise
from statistics import fmean

import numpy as np

from jdococr.corpus.document import EXACT, GUESSED, Block, ParsedDocument
from jdococr.corpus.rules import patterns
from jdococr.corpus.rules.levels import numbering_depth, set_levels
from jdococr.layout.page import BODY, CJK, HEADING

_MAX_LINES, _MAX_EMS = 3, 70
_LEADER = re.compile(r"(?:[.・…‥·] ?){4}")


def mark_headings(blocks: list[Block], document: ParsedDocument, body_size: float) -> None:
    text = [block for block in blocks if block.role in (BODY, HEADING)]
    weights = Counter[int]()
    for block in text:
        for line in block.lines:
            weights[line.weight] += len(line.text)
        if block.text.endswith("。"):  # An OCR engine may mistake a bold sentence for a heading.
            block.role = BODY
    body_weight = max(weights, key=weights.__getitem__, default=0)
    candidates = [block for block in text if block.role == BODY and _could_be_heading(block)]
    threshold = _threshold(text, candidates, body_size, document.tolerance) if document.geometry != GUESSED else np.inf
    # A table of contents lists 第1章, 第2章 with nothing between them.
    siblings = (pair for pair in pairwise(text) if 0 < numbering_depth(pair[0].text) == numbering_depth(pair[1].text))
    listed = {block for pair in siblings for block in pair}
    for block in candidates:
        is_line, is_japanese = len(block.lines) == 1, CJK.search(block.text)
        is_heavy = block.weight > body_weight and block.size > (1 - document.tolerance) * body_size
        # Among Mincho, a line of Gothic is a heading. In Latin text, sans-serif is just as often a name or a command.
        stands_out = is_heavy and is_line and (block.weight >= 2 or is_japanese)
        is_plain = document.geometry == EXACT and not is_japanese and block.size < 1.12 * body_size
        is_numbered = patterns.DIVISION.match(block.text) and is_line and block not in listed
        if (block.size > threshold and not is_plain) or stands_out or is_numbered:
            block.role = HEADING
    set_levels([block for block in text if block.role == HEADING], document)


def _could_be_heading(block: Block) -> bool:
    text = block.text
    return (
        len(block.lines) <= _MAX_LINES
        and sum(line.span.width / line.size for line in block.lines) <= _MAX_EMS
        and any(character.isalnum() for character in text)
        and not text.endswith(("。", "、", "，", ","))
        and not (text.endswith((".", "．")) and len(text) > 20)
        and not _LEADER.search(text)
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
