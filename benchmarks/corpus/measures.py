"""Holding Markdown against the book that it came from. A Markdown parser reads it, so nothing is taken on trust."""

import re
from collections import Counter
from typing import Any

from markdown_it import MarkdownIt
from rapidfuzz.distance import LCSseq, Levenshtein

from benchmarks.corpus.typeset import Book
from jdococr.metrics.text import normalise
from jdococr.runtime.files import Row

_NOTE = re.compile(r"^\[\^\d+\]: (.*)$", re.MULTILINE)


def parsed(markdown: str) -> tuple[list[tuple[str, Any]], list[str]]:
    """Blocks as a `Book` has them, and the footnotes."""
    blocks: list[tuple[str, Any]] = []
    body, kind = re.sub(r"(?<!\\)\[\^\d+\]", "", _NOTE.sub("", markdown)), "p"
    for token in MarkdownIt().enable("table").parse(body):
        if token.type == "table_open":
            blocks.append(("table", []))
        elif token.type == "tr_open":
            blocks[-1][1].append([])
        elif token.type.endswith("_open"):
            kind = token.tag
        elif token.type in ("inline", "fence", "code_block"):
            parts = [part.content for part in token.children or () if part.type != "html_inline"]
            text = "".join(parts) if token.children else token.content
            blocks[-1][1][-1].append(text) if kind in ("td", "th") else blocks.append((kind, text))
    return blocks, _NOTE.findall(markdown)


def flat(blocks: list[tuple[str, Any]]) -> str:
    return normalise(
        "".join("".join(map("".join, content)) if kind == "table" else content for kind, content in blocks)
    )


def errors(book: Book, markdown: str, is_markdown: bool = True) -> int:
    """Edits from the book's text. Notes count wherever they stand whole, so a converter pays only for breaking them."""
    blocks, notes = parsed(markdown) if is_markdown else ([("p", markdown)], [])
    text, missing = flat(blocks) + normalise("".join(notes)), 0
    for note in map(normalise, book.notes):
        missing += 0 if note in text else len(note)
        text = text.replace(note, "", 1)
    return Levenshtein.distance(flat(book.blocks), text) + missing


def counts(book: Book, markdown: str, removed: list[Row]) -> Counter[str]:
    blocks, notes = parsed(markdown)
    body, found = (
        flat([block for block in book.blocks if block[0] == "p"]),
        flat([b for b in blocks if b[0] != "table"]),
    )
    ours, theirs = (
        Counter((kind, normalise(text)) for kind, text in some if kind[0] == "h") for some in (blocks, book.blocks)
    )
    texts = [Counter(text for _, text in some.elements()) for some in (ours, theirs)]
    tables = [[list(map(normalise, row)) for row in rows] for kind, rows in blocks if kind == "table"]
    gone = Counter[int]()
    taken = {
        page: normalise("".join(row["text"] for row in removed if row["page"] == page)) for page, _ in book.furniture
    }
    gone.update(page for page, text in book.furniture if not Counter(normalise(text)) - Counter(taken[page]))
    footnotes, paragraphs = normalise("".join(notes)), {normalise(text) for kind, text in blocks if kind == "p"}

    def is_whole(rows: list[list[str]]) -> bool:
        return [list(map(normalise, row)) for row in rows] in tables

    return Counter(
        pages=book.pages,
        body=len(body),
        kept=LCSseq.similarity(body, found),
        paragraphs=sum(kind == "p" for kind, _ in book.blocks),
        whole=sum(kind == "p" and normalise(text) in paragraphs for kind, text in book.blocks),
        furniture=len(book.furniture),
        gone=gone.total(),
        headings=theirs.total(),
        marked=ours.total(),
        hit=(texts[0] & texts[1]).total(),
        level=(ours & theirs).total(),
        tables=sum(kind == "table" for kind, _ in book.blocks),
        exact=sum(is_whole(rows) for kind, rows in book.blocks if kind == "table"),
        split=len(book.split_tables),
        rejoined=sum(map(is_whole, book.split_tables)),
        notes=len(book.notes),
        moved=sum(note in footnotes and note not in found for note in map(normalise, book.notes)),
        characters=len(flat(book.blocks)),
        errors=errors(book, markdown),
    )
