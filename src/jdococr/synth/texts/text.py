"""A source text, tidied so that every character of it can be seen, and cut into passages that fit a page."""

import random
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from jdococr.errors import UserError
from jdococr.pages.page import clean_label
from jdococr.runtime.files import digest

MAX_TITLE_CHARACTERS = 200
# With more, a page of short lines would be many times longer than wide.
_MAX_LINES = 80
_PASSAGE_CHARACTERS = (400, 1200)
_PASSAGE_LINES = 30
_LEAST_CHARACTERS = 150
# Variation selectors and fillers, which leave no ink of their own though their category does not say so.
_INVISIBLE = re.compile("[\u034f\u115f\u1160\u180b-\u180f\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")
_SENTENCE = re.compile(r".*?(?:[。！？!?]+[」』）)]*|\. |\n|$)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Text:
    # Splits keep the pages of one document together.
    document: str
    paragraphs: tuple[str, ...]
    title: str | None = None
    # What the writer is to write about, where there are no paragraphs yet.
    noun: str | None = None

    @property
    def fingerprint(self) -> str:
        return digest([self.paragraphs, self.title, self.noun])[:20]


def make_text(place: str, document: str, paragraphs: Iterable[str], title: str | None = None) -> Text:
    kept = tuple(filter(None, map(tidy, paragraphs)))
    title = one_line(title or "") or None
    if not kept:
        raise UserError(f"{place}: there is no text here; add some or remove it")
    if title and len(title) > MAX_TITLE_CHARACTERS:
        raise UserError(f"{place}: the title has over {MAX_TITLE_CHARACTERS} characters; shorten it")
    return Text(document, kept, title)


def paragraphs_of(text: str) -> list[str]:
    """Blank lines divide paragraphs. A text with none has one a line, as Japanese is usually typed."""
    text = "\n".join(text.strip().splitlines())
    blocks = re.split(r"\n\s*\n", text)
    return blocks if len(blocks) > 1 else text.split("\n")


def tidy(paragraph: str) -> str:
    """Without what has no ink, and without an indent, which the layout supplies."""
    lines = []
    for line in clean_label(paragraph).splitlines():
        line = _INVISIBLE.sub("", re.sub(r"[^\S\u3000]", " ", line))
        if not line.replace("\u3000", " ").isprintable():
            line = "".join(character for character in line if unicodedata.category(character) not in ("Cc", "Cf", "Cs"))
        lines.append(re.sub(r"\u3000{9,}", "\u3000" * 8, re.sub(" +", " ", line)).strip())
    return "\n".join(filter(None, lines))


def one_line(text: str) -> str:
    return tidy(text).replace("\n", " ")


def passages_of(text: Text, max_characters: int) -> list[Text]:
    """The text itself if it fits a page. Else all of it in pieces, cut between paragraphs or else sentences."""
    if sum(map(len, text.paragraphs)) <= max_characters and _lines(text.paragraphs) <= _MAX_LINES:
        return [text]
    rng = random.Random(text.fingerprint)
    longest = min(max_characters, _PASSAGE_CHARACTERS[1])
    groups: list[list[str]] = [[]]
    used, wanted = 0, rng.randint(*_PASSAGE_CHARACTERS)
    for piece in (piece for paragraph in text.paragraphs for piece in _pieces(paragraph, longest)):
        # A heading is not left alone on a page because a long paragraph follows it.
        room = min(wanted, max_characters) if used >= _LEAST_CHARACTERS else max_characters
        if groups[-1] and (used + len(piece) > room or _lines([*groups[-1], piece]) > _PASSAGE_LINES):
            groups.append([])
            used, wanted = 0, rng.randint(*_PASSAGE_CHARACTERS)
        groups[-1].append(piece)
        used += len(piece)
    if len(groups) > 1 and used < _LEAST_CHARACTERS and used + sum(map(len, groups[-2])) <= max_characters:
        groups[-2:] = [groups[-2] + groups[-1]]
    return [replace(text, paragraphs=tuple(group)) for group in groups]


def sentences_of(paragraph: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE.findall(paragraph) if sentence.strip()]


def whole_sentences(text: str) -> str:
    """A text that a token limit cut short, up to its last full stop if it has one."""
    return text[: max(map(text.rfind, "。！？.!?")) + 1] or text


def _pieces(paragraph: str, longest: int) -> Iterator[str]:
    piece = ""
    for sentence in _SENTENCE.findall(paragraph):
        for start in range(0, len(sentence), longest):
            part = sentence[start : start + longest]
            if len(piece) + len(part) > longest or piece.count("\n") >= _PASSAGE_LINES:
                yield from filter(None, [piece.strip()])
                piece = ""
            piece += part
    yield from filter(None, [piece.strip()])


def _lines(paragraphs: Iterable[str]) -> int:
    return sum(paragraph.count("\n") + 1 for paragraph in paragraphs)
