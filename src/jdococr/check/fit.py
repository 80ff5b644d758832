"""What one model makes of the pages: their labels' tokens, their length, and how large their characters stay."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from PIL import Image
from rapidfuzz.distance import Levenshtein

from jdococr.check.findings import FAULT, FINE, NOTE, Finding, counted
from jdococr.check.image_stats import ImageStats
from jdococr.errors import UserError
from jdococr.models.encoder import Encoder
from jdococr.models.settings import MAX_NEW_TOKENS
from jdococr.pages.images import read_image
from jdococr.pages.inspection import ImageInfo
from jdococr.pages.page import Page
from jdococr.runtime.bulk import each
from jdococr.runtime.files import atomic_file
from jdococr.runtime.host import cores
from jdococr.runtime.progress import progress

# A kanji of many strokes has five or six bars, and each needs a pixel and a gap. Below that they run together.
_LEGIBLE_PX, _ILLEGIBLE_PX = 10, 6


class _Prompt(NamedTuple):
    """A page's prompt tokens. Without `model.trim` the two are equal."""

    plain: int
    trimmed: int


def spelling(pages: Sequence[Page], answers: list[list[int]], encoder: Encoder) -> Iterator[Finding]:
    ours = _rewrites(pages, encoder.decode(answers))
    what = "characters are rewritten by the tokenizer, so the model can never write them"
    yield counted("Tokenizer", FAULT, list(ours.values()), what, "every label comes back from its tokens unchanged")
    if normaliser := encoder.tokenizer.backend_tokenizer.normalizer:
        stock = _rewrites(pages, [normaliser.normalize_str(page.text) for page in pages])
        # Putting a mark in place of a space is only how some tokenizers spell it.
        if spared := [case for old, case in stock.items() if old not in ours and old.strip()]:
            what = "characters are rewritten by this tokenizer in other tools; jdococr trains on them as they stand"
            yield counted("Tokenizer", NOTE, spared, what, "")


def lengths(
    seen: Sequence[tuple[Page, ImageStats]], label_tokens: dict[str, int], encoder: Encoder
) -> Iterator[Finding]:
    refused, unread, longest = [], [], 0
    prompts = _prompt_tokens(seen, encoder)
    for page, _ in seen:
        label, prompt = label_tokens[page.id], prompts[page.id]
        if isinstance(prompt, UserError):
            refused.append(str(prompt))
            continue
        tokens = label + (prompt.trimmed if encoder.trims_in_training(page) else prompt.plain)
        longest = max(longest, tokens)
        if tokens > encoder.context_tokens:
            refused.append(f"'{page.id}' at {page.place} has {tokens:,} tokens")
        elif label > MAX_NEW_TOKENS:
            unread.append(f"'{page.id}' at {page.place} has {label:,}")
    what = f"pages are too long for the model, which takes {encoder.context_tokens:,} tokens; split them"
    yield counted("Length", FAULT, refused, what, f"at most {longest:,} tokens a page")
    if unread:
        what = (
            f"labels are longer than the {MAX_NEW_TOKENS:,} tokens that are read; raise decode.max_new_tokens for them"
        )
        yield counted("Length", NOTE, unread, what, "")
    if encoder.spec.trim and (taken := [prompt for prompt in prompts.values() if isinstance(prompt, _Prompt)]):
        share = sum(prompt.trimmed for prompt in taken) / sum(prompt.plain for prompt in taken)
        yield Finding("Trimming", FINE, f"trimmed pages take {share:.0%} of the prompt tokens of plain ones")


def resolution(seen: Sequence[tuple[Page, ImageStats]], encoder: Encoder, folder: Path) -> Iterator[Finding]:
    views = []
    for page, look in seen:
        if look.character_px and page.text.strip() and (size := _seen_size(look, encoder)):
            # Enlarging adds nothing, and a character that is squeezed is as legible as its narrow side.
            scale = min(1, size[0] / look.size[0], size[1] / look.size[1])
            views.append((look.character_px * scale, look.character_px, size, page))
    if not views:
        yield Finding("Resolution", NOTE, "not measured: no page has text, or how this model scales one is not known")
        return
    views.sort(key=lambda view: view[0])
    small = [
        f"'{page.id}' at {page.place} keeps {kept:.0f} of {own:.0f} px"
        for kept, own, _, page in views
        if kept < _LEGIBLE_PX
    ]
    summary = f"a character keeps about {median(view[0] for view in views):.0f} px, and at least {views[0][0]:.0f}"
    if small:
        keys = " or ".join(f"model.{key}" for key in encoder.spec.resolution if key != "min_pixels")
        summary += f"; on {len(small):,} pages it is under {_LEGIBLE_PX}, so raise {keys}, or split or rescan them"
    yield Finding("Resolution", FAULT if views[0][0] < _ILLEGIBLE_PX else NOTE if small else FINE, summary, small)
    cases = []
    for name, (_, _, size, page) in (("smallest", views[0]), ("median", views[len(views) // 2])):
        image = read_image(page)
        if encoder.spec.trim:
            image = encoder.trimmer(image)
            size = encoder.family.seen_size(encoder.processor, *image.size) or size
        with atomic_file(folder / f"{name}.png") as file:
            image.resize(size, Image.Resampling.BICUBIC).save(file, "PNG", compress_level=1)
        cases.append(f"{folder / f'{name}.png'} is '{page.id}' at {size[0]} x {size[1]} px")
    yield Finding("Pictures", FINE, "what the model sees of the smallest and of the median type", cases)


def _prompt_tokens(seen: Sequence[tuple[Page, ImageStats]], encoder: Encoder) -> dict[str, _Prompt | UserError]:
    def measure(one: tuple[Page, ImageStats]) -> _Prompt:
        page, look = one
        plain = encoder.image_work(page, ImageInfo(*look.size, 0))
        return _Prompt(*map(encoder.prompt_tokens, (plain, encoder.trimmed_work(page) if encoder.spec.trim else plain)))

    prompts = {}
    with progress("measuring", len(seen), delay_s=2) as bar:
        # An unlisted model is measured with its tokenizer, which only one thread may use at a time.
        for (page, _), prompt in each(measure, seen, cores() if encoder.family.is_known else 1):
            prompts[page.id] = prompt
            bar.update()
    return prompts


def _seen_size(look: ImageStats, encoder: Encoder) -> tuple[int, int] | None:
    try:
        return encoder.family.seen_size(encoder.processor, *look.size)
    except ValueError:  # `lengths` has named it
        return None


def _rewrites(pages: Sequence[Page], texts: Sequence[str]) -> dict[str, str]:
    """For each stretch of a label that changes, a line that says how."""
    counts: Counter[str] = Counter()
    first: dict[str, tuple[str, Page]] = {}
    for page, text in zip(pages, texts, strict=True):
        for change in Levenshtein.opcodes(page.text, text) if text != page.text else ():
            if change.tag != "equal":
                old, new = page.text[change.src_start : change.src_end], text[change.dest_start : change.dest_end]
                for one, other in zip(old, new, strict=True) if change.tag == "replace" else [(old, new)]:
                    counts[one] += 1
                    first.setdefault(one, (other, page))
    return {
        old: f"{_named(old)} becomes {_named(first[old][0])}, {count:,} times, as in '{first[old][1].id}'"
        for old, count in counts.most_common()
    }


def _named(text: str) -> str:
    return f"{text!r} ({' '.join(f'U+{ord(character):04X}' for character in text[:4])})" if text else "nothing"
