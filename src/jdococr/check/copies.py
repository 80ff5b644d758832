"""Pages that repeat each other, or the benchmark."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from jdococr.check.findings import FAULT, NOTE, Finding, counted
from jdococr.check.image_stats import ImageStats
from jdococr.metrics.text import normalise_reference
from jdococr.pages.page import Page

# Sketches of two pages of one book, set alike and full of text, come to about 0.75.
_SAME_SKETCH = 0.95
# Shorter labels, such as a title or a number, are alike by chance.
_TELLING_CHARACTERS = 20
# A shared passage is looked for in pieces of this length, one every `_STRIDE` characters.
_PIECE, _STRIDE = 32, 8
# Laws and forms repeat whole sentences. A fault is this much of either page.
_SHARED_SHARE = 0.3
_LETTERS = re.compile(r"\w+")


def duplicates(seen: Sequence[tuple[Page, ImageStats]]) -> Iterator[Finding]:
    by_pixels: dict[bytes, Page] = {}
    by_text: dict[str, tuple[Page, ImageStats]] = {}
    same_image, same_text = [], []
    for page, look in seen:
        text = normalise_reference(page.text)
        if not text and look.character_px is None:
            continue  # blank pages are all alike
        twin = by_pixels.setdefault(look.fingerprint, page)
        first, first_look = by_text.setdefault(text, (page, look))
        if twin is not page:
            differs = ", under another label" * (normalise_reference(twin.text) != text)
            same_image.append(f"'{page.id}' at {page.place} is the image of '{twin.id}'{differs}")
        elif first is not page and len(text) >= _TELLING_CHARACTERS:
            if look.sketch @ first_look.sketch > _SAME_SKETCH:
                same_image.append(f"'{page.id}' at {page.place} is '{first.id}' saved again")
            else:
                same_text.append(f"'{page.id}' at {page.place} has the text of '{first.id}'")
    yield counted("Duplicates", FAULT, same_image, "pages repeat another; remove them", "no image comes twice")
    if same_text:
        yield counted("Duplicates", NOTE, same_text, "pages show another's text in a different image", "")


def shared_text(pages: Sequence[Page], benchmark: Sequence[Page], name: str) -> Iterator[Finding]:
    texts = [_letters(page) for page in benchmark]
    owners: dict[str, list[int]] = defaultdict(list)
    for index, text in enumerate(texts):
        if len(text) >= _TELLING_CHARACTERS:
            for piece in set(_pieces(text, 1)):
                owners[piece].append(index)
    much: list[str] = []
    some: list[str] = []
    for page in pages:
        text = _letters(page)
        hits = Counter(index for piece in set(_pieces(text, _STRIDE)) for index in owners.get(piece, ()))
        for index, count in hits.most_common(1):
            shortest = min(len(text), len(texts[index]))
            shared = min(shortest, _PIECE + _STRIDE * (count - 1))
            case = f"'{page.id}' at {page.place} shares about {shared:,} characters with '{benchmark[index].id}'"
            (much if shared >= _SHARED_SHARE * shortest else some).append(case)
    what = f"pages share much of their text with {name}, which would flatter its scores; remove them"
    yield counted("Benchmark", FAULT, much, what, f"no page shares much text with the {len(texts):,} of {name}")
    if some:
        yield counted("Benchmark", NOTE, some, f"pages share a sentence or more with {name}", "")


def _letters(page: Page) -> str:
    """Punctuation and leaders are typed in many ways, and would make any two tables of contents alike."""
    return "".join(_LETTERS.findall(normalise_reference(page.text)))


def _pieces(text: str, stride: int) -> Iterator[str]:
    return (text[start : start + _PIECE] for start in range(0, max(1, len(text) - _PIECE + 1), stride))
