"""Checking pages as one model's input: how labels are tokenized, how long pages are, and how large characters are."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from PIL import Image
from rapidfuzz.distance import Levenshtein

from jdococr.check.findings import ERROR, NOTE, OK, Finding, summarise
from jdococr.check.image_stats import ImageStats, PageImages
from jdococr.check.parallel import map_in_order
from jdococr.errors import UserError
from jdococr.models.encoder import Encoder
from jdococr.models.settings import MAX_NEW_TOKENS
from jdococr.pages.images import read_image
from jdococr.pages.inspection import ImageInfo
from jdococr.pages.page import Page
from jdococr.runtime.files import atomic_file
from jdococr.runtime.host import cores

# A complex kanji has five or six parallel strokes, and each needs a pixel and a gap. With fewer pixels they merge.
_LEGIBLE_PX, _ILLEGIBLE_PX = 10, 6


class _Prompt(NamedTuple):
    """The number of prompt tokens for a page. Without `model.trim` the two numbers are equal."""

    plain: int
    trimmed: int


def check_tokenizer(pages: Sequence[Page], label_ids: list[list[int]], encoder: Encoder) -> Iterator[Finding]:
    rewritten = _rewrites(pages, encoder.decode(label_ids))
    problem = "characters are rewritten by the tokenizer, so the model can never write them"
    if_none = "every label comes back from its tokens unchanged"
    yield from summarise("Tokenizer", ERROR, list(rewritten.values()), problem, if_none)
    if normaliser := encoder.tokenizer.backend_tokenizer.normalizer:
        normalised = _rewrites(pages, [normaliser.normalize_str(page.text) for page in pages])
        # Some tokenizers replace each space with a marker, which loses nothing.
        cases = [case for old, case in normalised.items() if old not in rewritten and old.strip()]
        problem = "characters are rewritten by this tokenizer in other tools; jdococr trains on them as they stand"
        yield from summarise("Tokenizer", NOTE, cases, problem)


def check_lengths(images: PageImages, label_tokens: dict[str, int], encoder: Encoder) -> Iterator[Finding]:
    def measure(page: Page, stats: ImageStats) -> _Prompt:
        plain = encoder.image_work(page, ImageInfo(*stats.size, 0))
        return _Prompt(*map(encoder.prompt_tokens, (plain, encoder.trimmed_work(page) if encoder.spec.trim else plain)))

    # A model of an unknown family is measured with its tokenizer, which only one thread may use at a time.
    prompts = map_in_order("measuring", lambda pair: measure(*pair), images, cores() if encoder.family.is_known else 1)
    too_long, long_labels, longest = [], [], 0
    for (page, _), prompt in zip(images, prompts, strict=True):
        label = label_tokens[page.id]
        if isinstance(prompt, UserError):
            too_long.append(str(prompt))
            continue
        tokens = label + (prompt.trimmed if encoder.trims_in_training(page) else prompt.plain)
        longest = max(longest, tokens)
        if tokens > encoder.context_tokens:
            too_long.append(f"'{page.id}' at {page.place} has {tokens:,} tokens")
        elif label > MAX_NEW_TOKENS:
            long_labels.append(f"'{page.id}' at {page.place} has {label:,}")
    problem = f"pages are too long for the model, which takes {encoder.context_tokens:,} tokens; split them"
    yield from summarise("Length", ERROR, too_long, problem, f"at most {longest:,} tokens a page")
    problem = f"labels are longer than the {MAX_NEW_TOKENS:,} tokens that are read; raise decode.max_new_tokens"
    yield from summarise("Length", NOTE, long_labels, problem)
    if encoder.spec.trim and (measured := [prompt for prompt in prompts if isinstance(prompt, _Prompt)]):
        share = sum(prompt.trimmed for prompt in measured) / sum(prompt.plain for prompt in measured)
        yield Finding("Trimming", OK, f"trimmed pages take {share:.0%} of the prompt tokens of plain ones")


def check_resolution(images: PageImages, encoder: Encoder, folder: Path) -> Iterator[Finding]:
    views = []
    for page, stats in images:
        if stats.character_px and page.text.strip() and (size := _input_size(stats, encoder)):
            # Enlarging adds no detail, and a squeezed character is only as legible as its narrow side.
            scale = min(1, size[0] / stats.size[0], size[1] / stats.size[1])
            views.append((stats.character_px * scale, stats.character_px, size, page))
    if not views:
        yield Finding("Resolution", NOTE, "not measured: no page has text, or how this model scales one is not known")
        return
    views.sort(key=lambda view: view[0])
    small = [
        f"'{page.id}' at {page.place} keeps {scaled:.0f} of {original:.0f} px"
        for scaled, original, _, page in views
        if scaled < _LEGIBLE_PX
    ]
    min_px, median_px = views[0][0], median(scaled for scaled, *_ in views)
    summary = f"a character keeps about {median_px:.0f} px, and at least {min_px:.0f}"
    if small:
        keys = " or ".join(f"model.{key}" for key in encoder.spec.resolution if key != "min_pixels")
        summary += f"; on {len(small):,} pages it is under {_LEGIBLE_PX}, so raise {keys}, or split or rescan them"
    yield Finding("Resolution", ERROR if min_px < _ILLEGIBLE_PX else NOTE if small else OK, summary, small)
    cases = []
    for name, (_, _, size, page) in (("smallest", views[0]), ("median", views[len(views) // 2])):
        image = read_image(page)
        if encoder.spec.trim:
            image = encoder.trimmer(image)
            size = encoder.family.seen_size(encoder.processor, *image.size) or size
        with atomic_file(folder / f"{name}.png") as file:
            image.resize(size, Image.Resampling.BICUBIC).save(file, "PNG", compress_level=1)
        cases.append(f"{folder / f'{name}.png'} is '{page.id}' at {size[0]} x {size[1]} px")
    yield Finding("Pictures", OK, "what the model sees of the smallest and of the median type", cases)


def _input_size(stats: ImageStats, encoder: Encoder) -> tuple[int, int] | None:
    try:
        return encoder.family.seen_size(encoder.processor, *stats.size)
    except ValueError:  # `check_lengths` has already reported this page.
        return None


def _rewrites(pages: Sequence[Page], texts: Sequence[str]) -> dict[str, str]:
    """Map each part of a label that differs in `texts` to a line that describes the change."""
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
        old: f"{_describe(old)} becomes {_describe(first[old][0])}, {count:,} times, as in '{first[old][1].id}'"
        for old, count in counts.most_common()
    }


def _describe(text: str) -> str:
    return f"{text!r} ({' '.join(f'U+{ord(character):04X}' for character in text[:4])})" if text else "nothing"
