"""Reading strips: where each character is, and which classes it may be."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from jdococr.reader.networks import Weights
from jdococr.reader.strips import EM_PX, STEP_PX, STRIP_PX, to_ink

# Strips are joined end to end, with blank paper between them, up to a length whose features fit in a CPU's cache.
_JOINED_PX, _GAP_PX = 3072, 16
# A character's centre has at least this probability.
_MIN_PEAK = 0.3


@dataclass(frozen=True)
class Characters:
    """The characters of one strip, in order. Centres and lengths are in ems from the strip's start."""

    centres: np.ndarray
    lengths: np.ndarray
    # This is the probability that a character is there at all.
    peaks: np.ndarray
    # Each row has a character's likeliest classes, the best first, and their log-probabilities.
    candidates: np.ndarray
    scores: np.ndarray
    # These have length 1, and lie close together for characters that look alike.
    embeddings: np.ndarray

    def __len__(self) -> int:
        return len(self.centres)

    def only(self, kept: np.ndarray) -> "Characters":
        return Characters(*(array[kept] for array in vars(self).values()))

    @property
    def probabilities(self) -> np.ndarray:
        """Return how sure the recogniser is of each. Class 0 is ink that is no upright character."""
        return np.asarray(np.exp(self.scores[:, 0]) * (self.candidates[:, 0] > 0))


def read_strips(strips: Sequence[np.ndarray], vertical: Sequence[bool], weights: Weights) -> list[Characters]:
    read: dict[int, Characters] = {}
    for direction in (False, True):
        for group in _groups([n for n in range(len(strips)) if vertical[n] == direction], strips):
            inks = [np.pad(to_ink(strips[number]), ((0, 0), (0, _GAP_PX))) for number in group]
            joined = _read_joined(np.hstack(inks), direction, weights)
            edges = np.cumsum([0, *(ink.shape[1] for ink in inks)]) / EM_PX
            for number, start, end in zip(group, edges, edges[1:], strict=False):
                read[number] = joined.only((start <= joined.centres) & (joined.centres < end))
                read[number].centres[:] -= start
    return [read[number] for number in range(len(strips))]


def _groups(numbers: list[int], strips: Sequence[np.ndarray]) -> Iterator[list[int]]:
    group, length = [], 0
    for number in numbers:
        group.append(number)
        if (length := length + strips[number].shape[1]) > _JOINED_PX or number == numbers[-1]:
            yield group
            group, length = [], 0


def _read_joined(ink: np.ndarray, vertical: bool, weights: Weights) -> Characters:
    columns, context, steps = weights.locators[vertical](ink.reshape(1, STRIP_PX, -1))
    centres, lengths, peaks = _peaks(1 / (1 + np.exp(-steps[0, :, 0].clip(-30, 30))), np.exp(steps[0, :, 1]))
    # The classifier needs at least one row.
    scores, candidates, embeddings = weights.classifier(
        columns, context, np.r_[centres, 0].astype("f"), np.array(vertical)
    )
    return Characters(centres / EM_PX, lengths, peaks, candidates[:-1], scores[:-1], embeddings[:-1])


def _peaks(heat: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each centre in pixels, its character's length in ems, and its probability."""
    padded = np.pad(heat, 2)
    around = np.stack([padded[offset : offset + len(heat)] for offset in range(5)], 1)
    steps = np.flatnonzero((heat >= around[:, 1]) & (heat > around[:, 3]) & (heat > _MIN_PEAK))
    centres = (steps + 0.5 + around[steps] @ np.arange(-2, 3) / around[steps].sum(1)) * STEP_PX
    kept: list[int] = []
    for number, step in enumerate(steps):
        # Two characters cannot overlap much, so the weaker of such a pair is dropped.
        last = kept[-1] if kept else None
        if last is None or centres[number] - centres[last] > 0.26 * EM_PX * (lengths[step] + lengths[steps[last]]):
            kept.append(number)
        elif heat[step] > heat[steps[last]]:
            kept[-1] = number
    return centres[kept], lengths[steps[kept]], heat[steps[kept]]
