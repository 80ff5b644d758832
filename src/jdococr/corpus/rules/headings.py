"""Headings by the size of their type, through the paper's mixture of two Gaussians."""

import re
from collections import Counter
from itertools import pairwise
from statistics import fmean

import numpy as np

from jdococr.corpus.document import EXACT, GUESSED, Block, ParsedDocument
from jdococr.corpus.rules import patterns
from jdococr.corpus.rules.levels import depth_of, set_levels
from jdococr.layout.page import BODY, HEADING, WIDE

_MAX_LINES, _MAX_EMS = 3, 70
_LEADER = re.compile(r"(?:[.・…‥·] ?){4}")


def mark_headings(blocks: list[Block], document: ParsedDocument, body_size: float) -> None:
    text = [block for block in blocks if block.role in (BODY, HEADING)]
    weights = Counter[int]()
    for block in text:
        for line in block.lines:
            weights[line.weight] += len(line.text)
        if block.text.endswith("。"):  # an engine may take a bold lead-in for a heading
            block.role = BODY
    usual_weight = max(weights, key=weights.__getitem__, default=0)
    shaped = [block for block in text if block.role == BODY and _has_the_shape(block)]
    threshold = _threshold(text, shaped, body_size, document.slack) if document.geometry != GUESSED else np.inf
    # A table of contents lists 第1章, 第2章 with nothing between them.
    alike = (pair for pair in pairwise(text) if 0 < depth_of(pair[0].text) == depth_of(pair[1].text))
    listed = {block for pair in alike for block in pair}
    for block in shaped:
        is_line, is_japanese = len(block.lines) == 1, WIDE.search(block.text)
        is_heavy = block.weight > usual_weight and block.size > (1 - document.slack) * body_size
        # Among Mincho a line of Gothic is a heading. Among Latin letters, sans-serif is as often a name or a command.
        stands_out = is_heavy and is_line and (block.weight >= 2 or is_japanese)
        is_plain = document.geometry == EXACT and not is_japanese and block.size < 1.12 * body_size
        is_numbered = patterns.DIVISION.match(block.text) and is_line and block not in listed
        if (block.size > threshold and not is_plain) or stands_out or is_numbered:
            block.role = HEADING
    set_levels([block for block in text if block.role == HEADING], document)


def _has_the_shape(block: Block) -> bool:
    text = block.text
    return (
        len(block.lines) <= _MAX_LINES
        and sum(line.span.width / line.size for line in block.lines) <= _MAX_EMS
        and any(character.isalnum() for character in text)
        and not text.endswith(("。", "、", "，", ","))
        and not (text.endswith((".", "．")) and len(text) > 20)
        and not _LEADER.search(text)
        and not (block.lines[-1].room < block.lines[-1].size and re.search(r"\s\d+$", text))  # in a table of contents
    )


def _threshold(text: list[Block], shaped: list[Block], body_size: float, slack: float) -> float:
    """The size at which a paragraph is likelier to be of the headings' component than of the text's."""
    least = (1 + slack) * body_size
    larger = [block.size for block in shaped if block.size > least]
    if not larger:
        return np.inf
    # Small type is no evidence either way, and one huge title would stretch the headings' component out of use.
    samples = np.clip([block.size / body_size for block in text], 1, 2)[:, None]
    if len(samples) < 4 or min(larger) > (1 + 4 * slack) * body_size:  # nothing is in doubt
        return least
    from sklearn.mixture import GaussianMixture  # it takes longer to import than most documents take to convert

    labelled = [block.size for block in text if block.role == HEADING and block.size > least]
    means = [[1], [min(2, fmean(labelled or larger) / body_size)]]
    mixture = GaussianMixture(2, means_init=means, reg_covar=(slack / 3) ** 2, init_params="random", random_state=0)
    candidates = np.linspace(1 + slack, 2, 200)[:, None]
    is_heading = mixture.fit(samples).predict(candidates) == mixture.means_.argmax()
    return float(candidates[is_heading.argmax() if is_heading.any() else -1, 0] * body_size)
