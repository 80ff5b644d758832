"""Source texts. Each is cleaned of invisible characters, and split into passages that fit on a page."""

import random
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from jdococr.errors import UserError
from jdococr.pages.page import clean_label
from jdococr.runtime.files import digest

MAX_TITLE_CHARACTERS = 200
# With more lines than this, a page of short lines would be many times longer than it is wide.
_MAX_LINES = 80
_PASSAGE_CHARACTERS = (400, 1200)
_PASSAGE_LINES = 30
_MIN_CHARACTERS = 150
# Variation selectors and fillers are invisible, although their Unicode category does not say so.
_INVISIBLE = re.compile("[\u034f\u115f\u1160\u180b-\u180f\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")
_SENTENCE = re.compile(r".*?(?:[。！？!?]+[」』）)]*|\. |\n|$)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Text:
    # The pages of one document always go into the same split.
    document: str
    paragraphs: tuple[str, ...]
    title: str | None = None
    # If there are no paragraphs yet, the writer model writes them about this noun.
    noun: str | None = None
    # Each pair is a word and its reading, where the source has ruby.
    readings: tuple[tuple[str, str], ...] = ()

    @property
    def fingerprint(self) -> str:
        return digest([self.paragraphs, self.title, self.noun])[:20]


def make_text(location: str, document: str, paragraphs: Iterable[str], title: str | None = None) -> Text:
    kept = tuple(filter(None, map(tidy, paragraphs)))
    title = one_line(title or "") or None
    if not kept:
        raise UserError(f"{location}: there is no text here; add some or remove it")
    if title and len(title) > MAX_TITLE_CHARACTERS:
        raise UserError(f"{location}: the title has over {MAX_TITLE_CHARACTERS} characters; shorten it")
    return Text(document, kept, title)


def paragraphs_of(text: str) -> list[str]:
    """Split a text at its blank lines. If it has none, each line is a paragraph, as Japanese is usually typed."""
    text = "\n".join(text.strip().splitlines())
    blocks = re.split(r"\n\s*\n", text)
    return blocks if len(blocks) > 1 else text.split("\n")


def tidy(paragraph: str) -> str:
    """Remove invisible characters, extra spaces and the indent. The layout adds its own indent."""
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
    """Split a text that is too long for a page between paragraphs, or else between sentences. Nothing is dropped."""
    if sum(map(len, text.paragraphs)) <= max_characters and _count_lines(text.paragraphs) <= _MAX_LINES:
        return [text]
    rng = random.Random(text.fingerprint)
    max_length = min(max_characters, _PASSAGE_CHARACTERS[1])
    groups: list[list[str]] = [[]]
    used, target = 0, rng.randint(*_PASSAGE_CHARACTERS)
    for piece in (piece for paragraph in text.paragraphs for piece in _split_paragraph(paragraph, max_length)):
        # A short start, such as a heading, may take a longer paragraph, so that it is not left alone on a page.
        limit = min(target, max_characters) if used >= _MIN_CHARACTERS else max_characters
        if groups[-1] and (used + len(piece) > limit or _count_lines([*groups[-1], piece]) > _PASSAGE_LINES):
            groups.append([])
            used, target = 0, rng.randint(*_PASSAGE_CHARACTERS)
        groups[-1].append(piece)
        used += len(piece)
    if len(groups) > 1 and used < _MIN_CHARACTERS and used + sum(map(len, groups[-2])) <= max_characters:
        groups[-2:] = [groups[-2] + groups[-1]]
    return [_passage(text, group) for group in groups]


def _passage(text: Text, paragraphs: list[str]) -> Text:
    whole = "".join(paragraphs)
    return replace(
        text, paragraphs=tuple(paragraphs), readings=tuple(pair for pair in text.readings if pair[0] in whole)
    )


def split_sentences(paragraph: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE.findall(paragraph) if sentence.strip()]


def complete_sentences(text: str) -> str:
    """Drop the unfinished sentence of a text that a token limit cut short, unless it is the only sentence."""
    return text[: max(map(text.rfind, "。！？.!?")) + 1] or text


def _split_paragraph(paragraph: str, max_length: int) -> Iterator[str]:
    piece = ""
    for sentence in _SENTENCE.findall(paragraph):
        for start in range(0, len(sentence), max_length):
            part = sentence[start : start + max_length]
            if len(piece) + len(part) > max_length or piece.count("\n") >= _PASSAGE_LINES:
                yield from filter(None, [piece.strip()])
                piece = ""
            piece += part
    yield from filter(None, [piece.strip()])


def _count_lines(paragraphs: Iterable[str]) -> int:
    return sum(paragraph.count("\n") + 1 for paragraph in paragraphs)
