"""Where a page's figures go, and which paragraph each one illustrates."""

import random
from collections.abc import Sequence

# The paper's texts have long paragraphs. Without this limit, dialogue would get a figure for every few words.
_CHARACTERS_PER_FIGURE = 100


def figure_slots(paragraphs: Sequence[str], max_figures: int, rng: random.Random) -> dict[int, int]:
    """Match random slots to paragraphs, at the least total squared distance. Slot n is just before paragraph n."""
    limit = min(max_figures, len(paragraphs) // 2, 1 + sum(map(len, paragraphs)) // _CHARACTERS_PER_FIGURE)
    slots = sorted(rng.sample(range(len(paragraphs) + 1), rng.randint(0, limit)))
    if not slots:
        return {}
    from scipy.optimize import linear_sum_assignment  # It is slow to import, and workers never need it.

    costs = [[(slot - 0.5 - paragraph) ** 2 for paragraph in range(len(paragraphs))] for slot in slots]
    return dict(zip(slots, linear_sum_assignment(costs)[1].tolist(), strict=True))
