"""Headings that a PDF declares itself, by a tag or by a bookmark."""

import re
from collections import defaultdict

from jdococr.corpus.document import ParsedDocument
from jdococr.layout.page import BODY, HEADING, Line
from jdococr.metrics.text import normalise

_NUMBER = re.compile(r"^\s*(?:第\s*\w{1,4}\s*[部章節]|付録\s*[A-Z]|[A-Z]?[\d.]+(?=\s)|[A-Z](?=\s))")


def mark_declared_headings(document: ParsedDocument) -> None:
    """Set the role of lines before they are joined, so that a heading is never glued to its paragraph."""
    titles = defaultdict(set)
    for page, title in document.bookmarks:
        titles[page].add(_words(title))
    for layout in document.layouts:
        tagged = [line for line in layout.lines if line.tag and line.tag.role == HEADING]
        for line in (*tagged, *_bookmarked(layout.lines, titles[layout.number] - {""})):
            if line.role == BODY:
                line.role = HEADING


def _bookmarked(lines: list[Line], titles: set[str]) -> list[Line]:
    """Return the line or two that have each title's words. If several have, the most prominent is the heading."""
    matches = defaultdict(list)
    for index in range(len(lines) if titles else 0):
        for parts in (lines[index : index + 1], lines[index : index + 2]):
            words = _words("".join(part.text for part in parts))
            if words in titles and _words(parts[0].text) and parts[0].size == parts[-1].size:
                matches[words].append(parts)
    best = (max(found, key=lambda parts: (parts[0].size, parts[0].weight)) for found in matches.values())
    return [line for parts in best for line in parts]


def _words(text: str) -> str:
    """Return a heading's letters and digits without its number, which a bookmark may or may not have."""
    return "".join(filter(str.isalnum, normalise(_NUMBER.sub("", text)))).lower()
