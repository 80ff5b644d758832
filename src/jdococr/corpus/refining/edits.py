"""The only edits that the refiner can make, and telling from its answer which of them it means.

The model's own words never reach the corpus. Every edit that could be right is listed from the text beforehand, and
each takes away only layout, a stray symbol or a repeated table head, or moves a whole note to the foot. So no word,
negation or figure can be added, changed or lost, whatever the model says.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rapidfuzz.distance import Levenshtein

LINE_BREAK, SPLIT_TABLE, NOISE, NOTE = KINDS = ("line break", "split table", "noise character", "mixed-in note")
# Not ○, ×, △, ▲, ~ or a dash, which may be an answer, a minus or a range.
JUNK = "■◆◇★☆▪▫¦‖¨´¸˙\ufffd"
_JUNK = re.compile(f"(?<=[^\\s{JUNK}])[{JUNK}]+(?=[^\\s{JUNK}])")
_STRUCTURE = r"(?:#|\||```|~~~|>|[-*+] |\d+[.)] |\[\^\w+\]:| {4}|\t)"
_BREAK = re.compile(rf"(?<=[^\n。！？:：])(?<![.!?])\n+(?!{_STRUCTURE}|\n|$)")
_NOTE = re.compile(
    r"(?<=[^\s。！？|])\n*"
    r"(?:[※＊†]\d{0,2}|注\d{1,2}|[（(]注\d{0,2}[)）])[ 　:：][^。\n|]{2,120}。\n*(?=[^\s|#])"
)
_TABLE_HEAD = re.compile(r"^(?P<head>\|.*\|\n)(?P<rule>\|(?: ?:?-+:? ?\|)+(?:\n|$))", re.MULTILINE)
_FENCE = re.compile(r"^(```|~~~).*?^\1", re.MULTILINE | re.DOTALL)
# An answer that still differs by more than this, once its edits are made, is no copy of the piece and shows nothing.
_MAX_ASTRAY = 0.25
_Span = tuple[int, int]


@dataclass(frozen=True)
class Edit:
    kind: str
    # What it takes out, and what it leaves in the first place.
    spans: tuple[_Span, ...]
    filler: str = ""


@dataclass(frozen=True)
class Verdict:
    edits: list[Edit]
    # What else the model did, and why that was not taken.
    rejected: list[tuple[str, str]]


def possible_edits(markdown: str) -> list[Edit]:
    """In order, and none overlapping another."""
    notes = [Edit(NOTE, (match.span(),)) for match in _NOTE.finditer(markdown)]
    fences = [Edit("", (match.span(),)) for match in _FENCE.finditer(markdown)]
    edits, reach = [], 0
    for edit in sorted(
        [*fences, *notes, *_tables(markdown), *_breaks(markdown), *_noise(markdown)],
        key=lambda e: (e.spans[0][0], -e.spans[-1][1]),
    ):
        if edit.spans[0][0] >= reach and not _joins_digits(markdown, edit):
            edits += [edit] * bool(edit.kind)
            reach = edit.spans[-1][1]
    return edits


def judge(markdown: str, start: int, end: int, possible: Sequence[Edit], answer: str, max_deleted: float) -> Verdict:
    """An edit is meant if making it brings the piece nearer to the answer by about its own length."""
    piece, answer = markdown[start:end], answer.strip()

    def made(edits: Sequence[Edit]) -> str:
        return applied(piece, edits, start).strip()

    distance = Levenshtein.distance(made([]), answer)
    meant = [edit for edit in possible if distance - Levenshtein.distance(made([edit]), answer) >= _least_gain(edit)]
    result = made(meant)
    changes = [one for one in Levenshtein.opcodes(result, answer) if one.tag != "equal"]
    if Levenshtein.distance(result, answer) > _MAX_ASTRAY * len(result):
        return Verdict([], [("the answer strays too far from the text", answer[:200])])
    if _letters(piece) - _letters(result) > max_deleted * _letters(piece):
        return Verdict([], [("it takes out too much", piece.strip()[:200])])
    rejected = []
    for one in changes:
        old_start, old_end, new_start, new_end = one.src_start, one.src_end, one.dest_start, one.dest_end
        if (result[old_start:old_end] + answer[new_start:new_end]).strip():
            old, new = result[max(0, old_start - 6) : old_end + 6], answer[max(0, new_start - 6) : new_end + 6]
            rejected.append(("it adds, rewrites or drops text", f"{old} → {new}"))
    return Verdict(meant, rejected)


def applied(text: str, edits: Sequence[Edit], offset: int = 0) -> str:
    parts, place = [], 0
    for edit in edits:
        for number, (start, end) in enumerate(edit.spans):
            parts += [text[place : start - offset], edit.filler * (number == 0)]
            place = end - offset
    return "".join([*parts, text[place:]])


def _least_gain(edit: Edit) -> float:
    """Of a table it is enough that the model joins the halves. Whether the head repeats is plain without it."""
    length = sum(end - start for start, end in edit.spans)
    return max(1, length * (0.2 if edit.kind == SPLIT_TABLE else 0.7))


def _breaks(markdown: str) -> Iterator[Edit]:
    for match in _BREAK.finditer(markdown):
        line = markdown[markdown.rfind("\n", 0, match.start()) + 1 : match.start()]
        if not re.match(r"#|\||```|~~~", line):
            between_words = line[-1].isascii() and markdown[match.end()].isascii() and not line[-1].isspace()
            yield Edit(LINE_BREAK, (match.span(),), " " * between_words)


def _noise(markdown: str) -> Iterator[Edit]:
    """Beside □, a ■ is a ticked box."""
    for match in _JUNK.finditer(markdown):
        if "□" not in markdown[max(0, match.start() - 200) : match.end() + 200] or "■" not in match[0]:
            yield Edit(NOISE, (match.span(),))


def _tables(markdown: str) -> Iterator[Edit]:
    first = None
    for match in _TABLE_HEAD.finditer(markdown):
        start = match.start()
        if first and markdown[start - 3 : start] == "|\n\n" and first["rule"].count("|") == match["rule"].count("|"):
            repeats = first["head"] == match["head"]
            yield Edit(
                SPLIT_TABLE, ((start - 1, match.end()),) if repeats else ((start - 1, start), match.span("rule"))
            )
        else:
            first = match


def _joins_digits(markdown: str, edit: Edit) -> bool:
    before, after = (
        markdown[max(0, edit.spans[0][0] - 2) : edit.spans[0][0]],
        markdown[edit.spans[-1][1] : edit.spans[-1][1] + 2],
    )
    digit = r"[\d〇一二三四五六七八九十百千万億]"
    return not edit.filler and bool(re.search(rf"{digit}[.,]?$", before) and re.match(rf"[.,]?{digit}", after))


def _letters(text: str) -> int:
    return sum(map(str.isalnum, text))
