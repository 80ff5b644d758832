"""Writing blocks as Markdown. The document's own text is escaped, so none of it becomes markup."""

import re
import unicodedata
from collections.abc import Sequence

from jdococr.corpus.document import Block
from jdococr.corpus.rules import patterns
from jdococr.layout.page import CODE, HEADING, NOTE, SUP_END, SUP_START, without_marks

_ALWAYS = re.compile(r"\\(?=[!-/:-@\[-`{-~]|$)|<(?=[A-Za-z/!?])|&(?=#?\w+;)|\[(?=\^)|\](?=[(:])")
# These are markup only in pairs, and an underscore inside a word never is.
_PAIRED = re.compile(r"\*"), re.compile("`"), re.compile(r"(?<![^\W_])_|_(?![^\W_])"), re.compile("~(?=~)|(?<=~)~")
_OPENING = re.compile(r"^(?=#+(?:\s|$)|[>|]|[-+*=_~`\s]+$|[+*]\s|-\s*-)")
_CLOSING = re.compile(r"(?<!\S)(?=#+$)")
_BULLET = re.compile(r"^[•▪◦]\s*")
_SUPERSCRIPT = re.compile(f"{SUP_START}([^{SUP_START}{SUP_END}]*){SUP_END}")


def as_markdown(blocks: Sequence[Block]) -> str:
    """Write the blocks, with notes as footnotes. A superscript refers to a note with its label on a nearby page."""
    notes = [block for block in blocks if block.role == NOTE]
    numbers: dict[tuple[int, str], int] = {}
    bodies = {}
    for number, note in enumerate(notes, 1):
        label = patterns.NOTE_LABEL.match(note.text)
        if label and label.end() < len(note.text):
            numbers.setdefault((note.page, _key(label["raised"] or label["plain"])), number)
            bodies[number] = note.text[label.end() :]
    cited = set()

    def inline(text: str, block: Block) -> str:
        def superscript(mark: re.Match[str]) -> str:
            # A paragraph's page is the one that it starts on.
            keys = [(page, _key(mark[1])) for page in range(block.page, block.page + 3)]
            known = [numbers[key] for key in keys if key in numbers and block.role != NOTE]
            number = next((number for number in known if number not in cited), known[0] if known else None)
            cited.add(number)
            return f"[^{number}]" if number else f"<sup>{mark[1]}</sup>"

        return without_marks(_SUPERSCRIPT.sub(superscript, escape(text)))

    parts = []
    for block in blocks:
        if block.table:
            parts.append(table([[inline(cell, block) for cell in row] for row in block.table.rows]))
        elif block.role == CODE:
            fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", block.text))])
            parts.append(f"{fence}\n{block.text}\n{fence}")
        elif block.role == HEADING:
            parts.append("#" * block.level + " " + _CLOSING.sub(r"\\", inline(block.text, block)))
        elif block.role != NOTE:
            parts.append(_BULLET.sub("- ", _OPENING.sub(r"\\", inline(block.text, block))))
    # If a note's reference was not found, the note keeps its label, so that a reader can still find it.
    parts += [f"[^{n}]: {inline(bodies[n] if n in cited else note.text, note)}" for n, note in enumerate(notes, 1)]
    return "\n\n".join(filter(None, parts)) + "\n"


def escape(text: str) -> str:
    text = _ALWAYS.sub(r"\\\g<0>", text)
    for mark in _PAIRED:
        if len(mark.findall(text)) > 1:
            text = mark.sub(r"\\\g<0>", text)
    return text


def table(rows: Sequence[Sequence[str]]) -> str:
    """Write a table whose first row is the header. The cells must already be Markdown."""
    width = max(map(len, rows))
    cells = [[cell.replace("\n", " ").replace("|", "\\|") for cell in row] + [""] * (width - len(row)) for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in (cells[0], ["---"] * width, *cells[1:]))


def _key(label: str) -> str:
    label = re.sub(r"[\s\\]", "", unicodedata.normalize("NFKC", label)).replace("∗", "*")
    return "".join(patterns.NUMBERS.findall(label)) or label.strip("()[]")
