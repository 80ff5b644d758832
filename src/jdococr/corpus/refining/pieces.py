"""Splitting Markdown into pieces for a model, only at places that no edit could span."""

import re
from bisect import bisect_right
from collections.abc import Sequence

# A cut may follow a sentence, a heading, a row in the middle of a table, or a table that text follows.
_CUT = re.compile(
    r"(?:[。！？]|[.!?](?= [A-Z]|\n))[」』）)]*\s*"
    r"|^#+ .*\n+"
    r"|\|\n(?=\|(?! ?:?-{3}).*\n\|(?! ?:?-{3}))(?<!-- \|\n)"
    r"|\|\n\n(?!\|)",
    re.MULTILINE,
)


def pieces(markdown: str, characters: int, unsplit: Sequence[tuple[int, int]] = ()) -> list[tuple[int, int]]:
    """Return the start and end of each piece. A piece exceeds `characters` only if there is no place to cut.

    Each of the sorted `unsplit` spans stays in one piece with the text that follows it.
    """
    cuts = [*(match.end() for match in _CUT.finditer(markdown)), len(markdown)]
    spans, start = [], 0
    while start < len(markdown):
        after = bisect_right(cuts, start)
        end = min(cuts[max(after, bisect_right(cuts, start + characters) - 1)], start + 3 * characters)
        while (last := bisect_right(unsplit, (end, 0)) - 1) >= 0 and end <= unsplit[last][1] and end < len(markdown):
            end = cuts[min(bisect_right(cuts, unsplit[last][1]), len(cuts) - 1)]
            end = min(end, unsplit[last][1] + characters)
        spans.append((start, end))
        start = end
    return spans
