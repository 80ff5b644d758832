"""The edits that the refiner may make, and how to tell from the model's answer which of them it chose.

The model's own words never reach the corpus. All possible edits are listed from the text beforehand. Each removes only
layout, a stray symbol or a repeated table header, or moves a whole note to the end. So no word, negation or number can
be added, changed or lost, whatever the model says.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rapidfuzz.distance import Levenshtein

LINE_BREAK, SPLIT_TABLE, NOISE, NOTE = KINDS = ("line break", "split table", "noise character", "mixed-in note")
# This leaves out ○, ×, △, ▲, ~ and dashes, which may be an answer, a minus sign or a range.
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
# If an answer still differs by more than this share after its edits, it is not a copy of the piece and is ignored.
_MAX_DISTANCE = 0.25
_Span = tuple[int, int]
# A verdict has the accepted edits, and the model's other changes, each as the reason for rejecting it and its text.
_Verdict = tuple[list["Edit"], list[tuple[str, str]]]


@dataclass(frozen=True)
class Edit:
    kind: str
    # The edit removes these spans, and puts the replacement where the first one was.
    spans: tuple[_Span, ...]
    replacement: str = ""

    @property
    def extent(self) -> _Span:
        return self.spans[0][0], self.spans[-1][1]


def possible_edits(markdown: str) -> list[Edit]:
    """Return every possible edit, in order. No two overlap."""
    notes = [Edit(NOTE, (match.span(),)) for match in _NOTE.finditer(markdown)]
    fences = [Edit("", (match.span(),)) for match in _FENCE.finditer(markdown)]
    candidates = [*fences, *notes, *_tables(markdown), *_breaks(markdown), *_noise(markdown)]
    edits, max_end = [], 0
    for edit in sorted(candidates, key=lambda edit: (edit.spans[0][0], -edit.spans[-1][1])):
        if edit.spans[0][0] >= max_end and not _joins_digits(markdown, edit):
            edits += [edit] * bool(edit.kind)
            max_end = edit.spans[-1][1]
    return edits


def judge(markdown: str, start: int, end: int, possible: Sequence[Edit], answer: str, max_deleted: float) -> _Verdict:
    """Accept each edit that shortens the piece's edit distance to the answer by about the edit's own length."""
    piece, answer = markdown[start:end], answer.strip()

    def edited(edits: Sequence[Edit]) -> str:
        return apply_edits(piece, edits, start).strip()

    distance = Levenshtein.distance(edited([]), answer)
    chosen = [edit for edit in possible if distance - Levenshtein.distance(edited([edit]), answer) >= _min_gain(edit)]
    result = edited(chosen)
    if Levenshtein.distance(result, answer) > _MAX_DISTANCE * len(result):
        return [], [("the answer strays too far from the text", answer[:200])]
    if _letters(piece) - _letters(result) > max_deleted * _letters(piece):
        return [], [("it takes out too much", piece.strip()[:200])]
    rejected = []
    for tag, old_start, old_end, new_start, new_end in Levenshtein.opcodes(result, answer).as_list():
        if tag != "equal" and (result[old_start:old_end] + answer[new_start:new_end]).strip():
            old, new = result[max(0, old_start - 6) : old_end + 6], answer[max(0, new_start - 6) : new_end + 6]
            rejected.append(("it adds, rewrites or drops text", f"{old} → {new}"))
    return chosen, rejected


def apply_edits(text: str, edits: Sequence[Edit], offset: int = 0) -> str:
    parts, position = [], 0
    for edit in edits:
        for number, (start, end) in enumerate(edit.spans):
            parts += [text[position : start - offset], edit.replacement * (number == 0)]
            position = end - offset
    return "".join([*parts, text[position:]])


def _min_gain(edit: Edit) -> float:
    """For a table, the model need only join the halves. We can tell without it whether the header repeats."""
    length = sum(end - start for start, end in edit.spans)
    return max(1, length * (0.2 if edit.kind == SPLIT_TABLE else 0.7))


def _breaks(markdown: str) -> Iterator[Edit]:
    for match in _BREAK.finditer(markdown):
        line = markdown[markdown.rfind("\n", 0, match.start()) + 1 : match.start()]
        if not re.match(r"#|\||```|~~~", line):
            between_words = line[-1].isascii() and markdown[match.end()].isascii() and not line[-1].isspace()
            yield Edit(LINE_BREAK, (match.span(),), " " * between_words)


def _noise(markdown: str) -> Iterator[Edit]:
    """Yield an edit for each stray symbol. Near a □, a ■ is a ticked box and stays."""
    for match in _JUNK.finditer(markdown):
        if "□" not in markdown[max(0, match.start() - 200) : match.end() + 200] or "■" not in match[0]:
            yield Edit(NOISE, (match.span(),))


def _tables(markdown: str) -> Iterator[Edit]:
    first = None
    for match in _TABLE_HEAD.finditer(markdown):
        start = match.start()
        if first and markdown[start - 3 : start] == "|\n\n" and first["rule"].count("|") == match["rule"].count("|"):
            with_header, without_header = ((start - 1, match.end()),), ((start - 1, start), match.span("rule"))
            yield Edit(SPLIT_TABLE, with_header if first["head"] == match["head"] else without_header)
        else:
            first = match


def _joins_digits(markdown: str, edit: Edit) -> bool:
    start, end = edit.extent
    before, after = markdown[max(0, start - 2) : start], markdown[end : end + 2]
    digit = r"[\d〇一二三四五六七八九十百千万億]"
    return not edit.replacement and bool(re.search(rf"{digit}[.,]?$", before) and re.match(rf"[.,]?{digit}", after))


def _letters(text: str) -> int:
    return sum(map(str.isalnum, text))
