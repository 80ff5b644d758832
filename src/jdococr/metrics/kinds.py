"""Splitting a page's edit distance into five kinds of error, which add up to it exactly.

Loops are removed from the prediction, and the rest is put into the reference's order. The edits that these two steps
save count as looped and misordered. An alignment of the result gives the misread, skipped and added characters.
"""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from rapidfuzz.distance import Levenshtein, Opcodes

KINDS = ("misread", "skipped", "added", "misordered", "looped")
# Texts are matched by n-grams of this many characters, which are seldom equal by chance.
_NGRAM = 6
# An n-gram is part of a loop if the prediction has at least this many more copies of it than the reference.
_SURPLUS = 3
# A passage continues across up to this many misread characters in a row.
_MAX_GAP = 12
_MAX_POSITIONS = 16
_MAX_CONFUSION_LENGTH = 3


@dataclass
class Diagnosis:
    kinds: dict[str, int]
    # Each string has two characters: the reference's, and the one that was read instead.
    confusions: list[str]
    # These characters of the reference were misread or skipped.
    lost: str


def diagnose(text: str, truth: str) -> Diagnosis:
    edits = Levenshtein.opcodes(truth, text, score_hint=64)
    distance = ordered = unlooped = _distance(edits)
    looped = 0
    if _has_unmatched_passage(edits):
        if looped := len(text) - len(text := _without_loops(text, truth)):
            edits = Levenshtein.opcodes(truth, text)
            ordered = unlooped = _distance(edits)
        if (rearranged := _reordered(text, truth)) != text:
            better = Levenshtein.opcodes(truth, rearranged)
            if _distance(better) < unlooped:
                text, edits, ordered = rearranged, better, _distance(better)
    kinds = dict.fromkeys(KINDS, 0) | {"misordered": unlooped - ordered, "looped": looped}
    lost, confusions = [], list[str]()
    for tag, start, end, text_start, text_end in edits.as_list():
        if tag == "insert":
            kinds["added"] += text_end - text_start
        elif tag != "equal":
            kinds["misread" if tag == "replace" else "skipped"] += end - start
            lost.append(truth[start:end])
            if tag == "replace" and end - start <= _MAX_CONFUSION_LENGTH:
                confusions += map(str.__add__, truth[start:end], text[text_start:text_end])
    # Where a loop replaces skipped text, one substitution was counted twice above, so the excess is taken off.
    excess = sum(kinds.values()) - distance
    for kind in ("skipped", "misordered", "added", "misread", "looped"):
        taken = min(excess, kinds[kind])
        kinds[kind], excess = kinds[kind] - taken, excess - taken
    return Diagnosis(kinds, confusions, "".join(lost))


def _distance(edits: Opcodes) -> int:
    return sum(max(end - start, to - at) for tag, start, end, at, to in edits.as_list() if tag != "equal")


def _has_unmatched_passage(edits: Opcodes) -> bool:
    """Tell whether the prediction may have a loop or a moved passage. Most pages have only scattered misreadings."""
    unmatched = 0
    for tag, _, _, start, end in edits.as_list():
        unmatched = 0 if tag == "equal" and end - start >= _NGRAM else unmatched + (end - start) * (tag != "equal")
        if unmatched >= _NGRAM:
            return True
    return False


def _ngrams(text: str) -> list[str]:
    return [text[start : start + _NGRAM] for start in range(len(text) - _NGRAM + 1)]


def _without_loops(text: str, truth: str) -> str:
    """Remove loops, even inexact ones, anywhere. An n-gram keeps as many copies as the reference has, or else one."""
    grams = _ngrams(text)
    frequent = {gram: count for gram, count in Counter(grams).items() if count > _SURPLUS}
    if not frequent:
        return text
    true_counts = Counter(_ngrams(truth))
    allowed = {g: max(1, true_counts[g]) for g, count in frequent.items() if count >= max(1, true_counts[g]) + _SURPLUS}
    kept, start = [], 0
    for position, gram in enumerate(grams):
        if gram in allowed:
            allowed[gram] -= 1
            if allowed[gram] < 0:
                kept.append(text[start:position])
                start = position + _NGRAM
    return "".join([*kept, text[start:]])


def _reordered(text: str, truth: str) -> str:
    """Put `text` in the order of `truth`, longest shared passage first. Other text stays with the passage before it."""
    positions: dict[str, list[int]] = {}
    for position, gram in enumerate(_ngrams(truth)):
        positions.setdefault(gram, []).append(position)
    # This maps a shift between the two texts to the start and end, in the prediction, of each passage with that shift.
    passages: dict[int, list[list[int]]] = {}
    for start, gram in enumerate(_ngrams(text)):
        for position in positions.get(gram, ())[:_MAX_POSITIONS]:
            run = passages.setdefault(position - start, [])
            if run and start <= run[-1][1] + _MAX_GAP:
                run[-1][1] = start + _NGRAM
            else:
                run.append([start, start + _NGRAM])
    used_text, used_truth, pairs = bytearray(len(text)), bytearray(len(truth)), []
    longest_first = sorted((a - b, abs(shift), shift, a, b) for shift, run in passages.items() for a, b in run)
    for _, _, shift, start, end in longest_first:
        while start < end and (used_text[start] or used_truth[start + shift]):
            start += 1
        taken = used_text.find(1, start, end), used_truth.find(1, start + shift, end + shift)
        end = min(end if taken[0] < 0 else taken[0], end if taken[1] < 0 else taken[1] - shift)
        if end - start >= _NGRAM:
            used_text[start:end] = used_truth[start + shift : end + shift] = b"\1" * (end - start)
            pairs.append((start, start + shift))
    pairs.sort()
    cuts = [0, *(start for start, _ in pairs[1:]), len(text)]
    parts = sorted(zip((position for _, position in pairs), pairwise(cuts), strict=False))
    return "".join(text[start:end] for _, (start, end) in parts) or text
