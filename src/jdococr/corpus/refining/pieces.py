"""Cutting Markdown into pieces for a model, and only where nothing could be left to mend across the cut."""

import re
from bisect import bisect_right
from collections.abc import Sequence

# After a sentence or a heading; between two rows in the midst of a table; after a table that text follows.
_CUT = re.compile(
    r"(?:[。！？]|[.!?](?= [A-Z]|\n))[」』）)]*\s*"
    r"|^#+ .*\n+"
    r"|\|\n(?=\|(?! ?:?-{3}).*\n\|(?! ?:?-{3}))(?<!-- \|\n)"
    r"|\|\n\n(?!\|)",
    re.MULTILINE,
)


def pieces(markdown: str, characters: int, whole: Sequence[tuple[int, int]] = ()) -> list[tuple[int, int]]:
    """Where each starts and ends. One is longer than asked only for want of a place to cut.

    `whole` are stretches, in order, that stay in one piece with what follows them.
    """
    cuts = [*(match.end() for match in _CUT.finditer(markdown)), len(markdown)]
    found, start = [], 0
    while start < len(markdown):
        after = bisect_right(cuts, start)
        end = min(cuts[max(after, bisect_right(cuts, start + characters) - 1)], start + 3 * characters)
        while (last := bisect_right(whole, (end, 0)) - 1) >= 0 and whole[last][1] >= end and end < len(markdown):
            end = cuts[min(bisect_right(cuts, whole[last][1]), len(cuts) - 1)]
            end = min(end, whole[last][1] + characters)
        found.append((start, end))
        start = end
    return found
