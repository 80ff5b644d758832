"""Finding pages that duplicate each other, or that share text with the benchmark."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from jdococr.check.findings import ERROR, NOTE, Finding, summarise
from jdococr.check.image_stats import ImageStats, PageImages
from jdococr.metrics.text import normalise_reference
from jdococr.pages.page import Page

# Thumbnails this similar show the same image. Two full pages of one book reach only about 0.75.
_COPY_SIMILARITY = 0.95
# Shorter labels, such as a title or a number, can be equal by chance.
_MIN_CHARACTERS = 20
# Shared text is found by n-grams of this length, which start every `_STRIDE` characters.
_NGRAM, _STRIDE = 32, 8
# Laws and forms repeat whole sentences, so shared text is an error only from this fraction of the shorter page.
_MAX_OVERLAP = 0.3
_LETTERS = re.compile(r"\w+")


def check_duplicates(images: PageImages) -> Iterator[Finding]:
    by_pixels: dict[bytes, Page] = {}
    by_text: dict[str, tuple[Page, ImageStats]] = {}
    same_image, same_text = [], []
    for page, stats in images:
        text = normalise_reference(page.text)
        if not text and stats.character_px is None:
            continue  # Blank pages are not duplicates of each other.
        original = by_pixels.setdefault(stats.pixel_hash, page)
        first, first_stats = by_text.setdefault(text, (page, stats))
        if original is not page:
            differs = ", under another label" * (normalise_reference(original.text) != text)
            same_image.append(f"'{page.id}' at {page.place} is the image of '{original.id}'{differs}")
        elif first is not page and len(text) >= _MIN_CHARACTERS:
            if stats.thumbnail @ first_stats.thumbnail > _COPY_SIMILARITY:
                same_image.append(f"'{page.id}' at {page.place} is '{first.id}' saved again")
            else:
                same_text.append(f"'{page.id}' at {page.place} has the text of '{first.id}'")
    yield from summarise("Duplicates", ERROR, same_image, "pages repeat another; remove them", "no image comes twice")
    yield from summarise("Duplicates", NOTE, same_text, "pages show another's text in a different image")


def check_contamination(pages: Sequence[Page], benchmark: Sequence[Page], name: str) -> Iterator[Finding]:
    texts = [_letters(page) for page in benchmark]
    containing: dict[str, list[int]] = defaultdict(list)
    for index, text in enumerate(texts):
        if len(text) >= _MIN_CHARACTERS:
            for gram in set(_ngrams(text, 1)):
                containing[gram].append(index)
    errors: list[str] = []
    notes: list[str] = []
    for page in pages:
        text = _letters(page)
        hits = Counter(index for gram in set(_ngrams(text, _STRIDE)) for index in containing.get(gram, ()))
        for index, count in hits.most_common(1):
            shortest = min(len(text), len(texts[index]))
            shared = min(shortest, _NGRAM + _STRIDE * (count - 1))
            case = f"'{page.id}' at {page.place} shares about {shared:,} characters with '{benchmark[index].id}'"
            (errors if shared >= _MAX_OVERLAP * shortest else notes).append(case)
    problem = f"pages share much of their text with {name}, which would inflate its scores; remove them"
    if_none = f"no page shares much text with the {len(texts):,} of {name}"
    yield from summarise("Benchmark", ERROR, errors, problem, if_none)
    yield from summarise("Benchmark", NOTE, notes, f"pages share a sentence or more with {name}")


def _letters(page: Page) -> str:
    """Drop punctuation. It is typed in many ways, and dot leaders would make any two tables of contents match."""
    return "".join(_LETTERS.findall(normalise_reference(page.text)))


def _ngrams(text: str, stride: int) -> Iterator[str]:
    return (text[start : start + _NGRAM] for start in range(0, max(1, len(text) - _NGRAM + 1), stride))
