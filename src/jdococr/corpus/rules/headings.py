"""Headings by the size of their type, through the paper's mixture of two Gaussians, and then their levels."""

import re
from collections import Counter
from itertools import pairwise, takewhile
from statistics import fmean

import numpy as np

from jdococr.corpus.document import EXACT, GUESSED, MEASURED, Block, Document
from jdococr.corpus.rules import patterns
from jdococr.pages.layout.sheet import BODY, HEADING, WIDE

_MAX_LINES, _MAX_EMS, _DEEPEST = 3, 70, 6
# An engine's boxes are too rough to tell more sizes apart.
_DEEPEST_MEASURED = 3
_SECTION_NUMBER = re.compile(r"\d+(?:[.．]\d+)*")
_LEADER = re.compile(r"(?:[.・…‥·] ?){4}")
_UNITS = "編部章節款項"
# Depths above this are those of 1, 1.1 and so on.
_DOTTED = 10
_UNIT = re.compile(f"第\\s*{patterns.NUMBERS.pattern}\\s*([{_UNITS}])(?:\\s|$)")
# Size, weight and depth of numbering. The less comes first.
_Style = tuple[float, int, int]


def mark_headings(blocks: list[Block], document: Document, body_size: float) -> None:
    text = [block for block in blocks if block.role in (BODY, HEADING)]
    if not text:
        return
    sizes = {
        block: fmean([line.size for line in block.lines], [len(line.text) for line in block.lines]) for block in text
    }
    weights = Counter[int]()
    for block in text:
        for line in block.lines:
            weights[line.weight] += len(line.text)
    usual_weight = weights.most_common(1)[0][0]
    for block in text:
        if block.role == HEADING and block.text.endswith("。"):  # an engine may take a bold lead-in for a heading
            block.role = BODY
    shaped = [block for block in text if block.role == BODY and _has_the_shape(block)]
    threshold = _threshold(sizes, shaped, body_size, document.slack) if document.geometry != GUESSED else np.inf
    # A table of contents lists 第1章, 第2章 with nothing between them.
    listed = {block for pair in pairwise(text) if 0 < _depth(pair[0].text) == _depth(pair[1].text) for block in pair}
    for block in shaped:
        is_heavy = _weight(block) > usual_weight and sizes[block] > (1 - document.slack) * body_size
        # Among Mincho a line of Gothic is a heading. Among Latin letters, sans-serif is as often a name or a command.
        stands_out = is_heavy and len(block.lines) == 1 and (_weight(block) >= 2 or WIDE.search(block.text))
        is_plain = document.geometry == EXACT and not WIDE.search(block.text) and sizes[block] < 1.12 * body_size
        is_numbered = _UNIT.match(block.text) and len(block.lines) == 1 and block not in listed
        if (sizes[block] > threshold and not is_plain) or stands_out or is_numbered:
            block.role = HEADING
    _set_levels([block for block in text if block.role == HEADING], sizes, document)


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


def _threshold(sizes: dict[Block, float], shaped: list[Block], body_size: float, slack: float) -> float:
    """The size at which a paragraph is likelier to be of the headings' component than of the text's."""
    least = (1 + slack) * body_size
    larger = [sizes[block] for block in shaped if sizes[block] > least]
    if not larger:
        return np.inf
    # Small type is no evidence either way, and one huge title would stretch the headings' component out of use.
    samples = np.clip([size / body_size for size in sizes.values()], 1, 2)[:, None]
    if len(samples) < 4 or min(larger) > (1 + 4 * slack) * body_size:  # nothing is in doubt
        return least
    from sklearn.mixture import GaussianMixture  # it takes longer to import than most documents take to convert

    labelled = [size for block, size in sizes.items() if block.role == HEADING and size > least]
    means = [[1], [min(2, fmean(labelled or larger) / body_size)]]
    mixture = GaussianMixture(2, means_init=means, reg_covar=(slack / 3) ** 2, init_params="random", random_state=0)
    candidates = np.linspace(1 + slack, 2, 200)[:, None]
    is_heading = mixture.fit(samples).predict(candidates) == mixture.means_.argmax()
    return float(candidates[is_heading.argmax() if is_heading.any() else -1, 0] * body_size)


def _set_levels(headings: list[Block], sizes: dict[Block, float], document: Document) -> None:
    """Larger comes before heavier. Within one style, 2.1 is below 2, and a 節 below a 章."""
    steps, last = {}, np.inf
    for size in sorted({sizes[block] for block in headings}, reverse=True):
        last = size if size < (1 - 0.7 * document.slack) * last else last
        steps[size] = -last
    styles = {block: (steps[sizes[block]], -(_weight(block) >= 2), _depth(block.text)) for block in headings}
    # TeX sets Latin larger than Japanese, so sections that are numbered alike may differ in size.
    for depth in {style[2] for style in styles.values() if style[2] > _DOTTED}:
        alike = [block for block in headings if styles[block][2] == depth]
        usual = Counter(styles[block] for block in alike).most_common(1)[0][0]
        styles |= {block: usual for block in alike if 0.9 < styles[block][0] / usual[0] < 1.1}
    # Headings without a number go with the highest numbered ones of their style.
    for block, (size, weight, depth) in styles.items():
        if not depth:
            styles[block] = (
                size,
                weight,
                min((d for s, w, d in set(styles.values()) if (s, w) == (size, weight) and d), default=0),
            )
    # An author or a date under the title is large too, and stands away from the margin as no later heading does.
    later = {styles[block] for block in headings if block.page > headings[0].page and _is_inset(block)}
    for block in takewhile(lambda block: block.page == headings[0].page and _is_inset(block), headings[1:]):
        if styles[block] > styles[headings[0]] and styles[block] not in later and not _depth(block.text):
            block.role = BODY
    # A style is one below those that it often comes under, so that a rare banner does not push the rest down.
    headings = [block for block in headings if block.role == HEADING]
    parents: dict[_Style, Counter[_Style]] = {style: Counter() for style in sorted(map(styles.__getitem__, headings))}
    above: list[_Style] = []
    for style in map(styles.__getitem__, headings):
        above = [other for other in above if other < style]
        parents[style].update(above[-1:])
        above.append(style)
    levels: dict[_Style, int] = {}
    for style, found in parents.items():
        levels[style] = 1 + max((levels[other] for other in found if found[other] >= 0.2 * found.total()), default=0)
    for block in headings:
        block.level = block.level or min(
            _DEEPEST_MEASURED if document.geometry == MEASURED else _DEEPEST, levels[styles[block]]
        )


def _is_inset(block: Block) -> bool:
    return block.lines[0].indent > 3 * block.lines[0].size


def _depth(text: str) -> int:
    if unit := _UNIT.match(text):
        return 1 + _UNITS.index(unit[1])
    number = _SECTION_NUMBER.match(text)
    is_label = number and len(number[0]) < len(text) and text[len(number[0])] in " 　.．"
    return _DOTTED + len(re.split("[.．]", number[0])) if number and is_label else 0


def _weight(block: Block) -> int:
    return min(line.weight for line in block.lines)
