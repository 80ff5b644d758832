"""Why a page's CER is what it is. The kinds are parts of its edit distance, and add up to it exactly.

Loops are taken out of the prediction, and what is left is put into the reference's order. What that saves is
looped and misordered text. An alignment of the rest gives what was misread, skipped and added.
"""

from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise

from rapidfuzz.distance import Levenshtein, Opcodes

KINDS = ("misread", "skipped", "added", "misordered", "looped")
# Pieces this long are seldom equal by chance.
_PIECE = 6
# A piece that the prediction has this many times more than the reference is a loop.
_SURPLUS = 3
# Misread characters do not break a passage unless there are more in a row.
_BRIDGE = 12
_PLACES_TRIED = 16
_LONGEST_CONFUSION = 3


@dataclass
class Diagnosis:
    kinds: dict[str, int]
    # The reference's character, and then what was read for it.
    confusions: list[str] = field(default_factory=list)
    # The reference's characters that were misread or skipped.
    lost: str = ""


def diagnose(text: str, truth: str) -> Diagnosis:
    edits = Levenshtein.opcodes(truth, text, score_hint=64)
    distance = ordered = unlooped = _size(edits)
    looped = 0
    if _has_a_stray_passage(edits):
        if looped := len(text) - len(text := _without_loops(text, truth)):
            edits = Levenshtein.opcodes(truth, text)
            ordered = unlooped = _size(edits)
        if (rearranged := _in_order_of(text, truth)) != text:
            better = Levenshtein.opcodes(truth, rearranged)
            if _size(better) < unlooped:
                text, edits, ordered = rearranged, better, _size(better)
    diagnosis = Diagnosis(dict.fromkeys(KINDS, 0) | {"misordered": unlooped - ordered, "looped": looped})
    kinds, lost = diagnosis.kinds, []
    for tag, start, end, own_start, own_end in edits.as_list():
        if tag == "insert":
            kinds["added"] += own_end - own_start
        elif tag != "equal":
            kinds["misread" if tag == "replace" else "skipped"] += end - start
            lost.append(truth[start:end])
            if tag == "replace" and end - start <= _LONGEST_CONFUSION:
                diagnosis.confusions += map(str.__add__, truth[start:end], text[own_start:own_end])
    # A loop that stands where text was skipped costs one edit for the two.
    excess = sum(kinds.values()) - distance
    for kind in ("skipped", "misordered", "added", "misread", "looped"):
        taken = min(excess, kinds[kind])
        kinds[kind], excess = kinds[kind] - taken, excess - taken
    diagnosis.lost = "".join(lost)
    return diagnosis


def _size(edits: Opcodes) -> int:
    return sum(max(end - start, to - at) for tag, start, end, at, to in edits.as_list() if tag != "equal")


def _has_a_stray_passage(edits: Opcodes) -> bool:
    """Scattered misreadings, which are all that most pages have, hide neither a loop nor a move."""
    unmatched = 0
    for tag, _, _, start, end in edits.as_list():
        unmatched = 0 if tag == "equal" and end - start >= _PIECE else unmatched + (end - start) * (tag != "equal")
        if unmatched >= _PIECE:
            return True
    return False


def _pieces(text: str) -> list[str]:
    return [text[start : start + _PIECE] for start in range(len(text) - _PIECE + 1)]


def _without_loops(text: str, truth: str) -> str:
    """Anywhere in the text, and near-repeats too. A piece keeps as many copies as the reference has, or one."""
    pieces = _pieces(text)
    frequent = {piece: count for piece, count in Counter(pieces).items() if count > _SURPLUS}
    if not frequent:
        return text
    true_counts = Counter(_pieces(truth))
    allowed = {p: max(1, true_counts[p]) for p, count in frequent.items() if count >= max(1, true_counts[p]) + _SURPLUS}
    kept, start = [], 0
    for place, piece in enumerate(pieces):
        if piece in allowed:
            allowed[piece] -= 1
            if allowed[piece] < 0:
                kept.append(text[start:place])
                start = place + _PIECE
    return "".join([*kept, text[start:]])


def _in_order_of(text: str, truth: str) -> str:
    """The longest passages that the two share are paired first. Other text goes with the passage before it."""
    places: dict[str, list[int]] = {}
    for place, piece in enumerate(_pieces(truth)):
        places.setdefault(piece, []).append(place)
    # By how far each is shifted: its start and end in the prediction.
    passages: dict[int, list[list[int]]] = {}
    for start, piece in enumerate(_pieces(text)):
        for place in places.get(piece, ())[:_PLACES_TRIED]:
            run = passages.setdefault(place - start, [])
            if run and start <= run[-1][1] + _BRIDGE:
                run[-1][1] = start + _PIECE
            else:
                run.append([start, start + _PIECE])
    ours, theirs, pairs = bytearray(len(text)), bytearray(len(truth)), []
    for _, _, shift, start, end in sorted(
        (a - b, abs(shift), shift, a, b) for shift, run in passages.items() for a, b in run
    ):
        while start < end and (ours[start] or theirs[start + shift]):
            start += 1
        taken = (ours.find(1, start, end), max(-1, theirs.find(1, start + shift, end + shift)))
        end = min(end if taken[0] < 0 else taken[0], end if taken[1] < 0 else taken[1] - shift)
        if end - start >= _PIECE:
            ours[start:end] = theirs[start + shift : end + shift] = b"\1" * (end - start)
            pairs.append((start, start + shift))
    pairs.sort()
    cuts = [0, *(start for start, _ in pairs[1:]), len(text)]
    parts = sorted(zip((place for _, place in pairs), pairwise(cuts), strict=False))
    return "".join(text[start:end] for _, (start, end) in parts) or text
