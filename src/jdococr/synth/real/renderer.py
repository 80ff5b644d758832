"""The renderer for `preset=real`. Text that overflows its frame is hidden, and is left out of the label."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby

import cv2
import numpy as np

from jdococr.fonts.forms import ORDINARY_KANA
from jdococr.pages.transcription import Policy
from jdococr.synth.elements.page import Elements
from jdococr.synth.layout.boxes import Boxes
from jdococr.synth.layout.browser import Screenshot
from jdococr.synth.layout.verify import RenderError, require_line_order, require_no_strikethrough, verify_ink
from jdococr.synth.noise.letterpress import letterpress
from jdococr.synth.plan import PagePlan
from jdococr.synth.real.content import ContentBuilder
from jdococr.synth.real.kinds import KINDS
from jdococr.synth.real.layout import PageLayout
from jdococr.synth.real.markup import HtmlBuilder, Passage
from jdococr.synth.real.spec import Frame, Span
from jdococr.synth.real.spelling import with_variant_kana
from jdococr.synth.renderer import RenderedPage, Renderer
from jdococr.synth.settings import VARIANT_KANA, WORN_TYPE

# Most pages use a plain font, and most of those use Mincho. The rest use any font, as leaflets and letters do.
_PLAIN_SHARE, _MINCHO_SHARE = 0.9, 0.75
# An old page prints one of these shares of its kana as variants. They went out of use after 1900.
_VARIANT_SHARES = (0, 0.1, 0.3)
_TO_ORDINARY = {ord(variant): kana for variant, kana in ORDINARY_KANA.items() if len(variant) == 1}


class RealRenderer(Renderer):
    def attempt(self, plan: PagePlan, elements: Elements, attempt: int) -> RenderedPage:
        rng, direction = plan.rng(f"real/{attempt}"), self.preset.direction
        allowed = [kind for kind in KINDS if direction != ("vertical", "horizontal")[kind.vertical]]
        kinds = [kind for kind in allowed for _ in range(kind.count)]
        kind = kinds[plan.choose_evenly("kind", len(kinds))]
        layout = PageLayout(kind, ContentBuilder(elements, plan, self.preset.without, rng), rng)
        gothic = rng.choice(self.library.plain(serif=False))
        is_old = kind.name == "old"
        plain_fonts = self.library.antique() if is_old else self.library.plain(serif=rng.random() < _MINCHO_SHARE)
        font = rng.choice(plain_fonts if rng.random() < _PLAIN_SHARE else self.library.for_direction(True))
        fonts, stacked, share = self.library.fallbacks(font), rng.random() < 0.7, 0.0
        if is_old and self.library.variant_kana and VARIANT_KANA not in self.preset.without:
            fonts, share = [*fonts, self.library.variant_kana], plan.rng("variants").choice(_VARIANT_SHARES)
        as_printed = partial(with_variant_kana, share=share, rng=plan.rng("kana"))
        builder = HtmlBuilder(layout, fonts, self.library.fallbacks(gothic), stacked, as_printed)
        shot = self.screenshot(markup := builder.markup)
        passages, cells, pictures = _visible(builder.passages, layout.frames, shot)
        boxes = Boxes.from_cells([passage.block for passage in passages], cells, pictures)
        text, page = cv2.split(shot.pixels)[:0:-1]
        try:
            verify_ink(text, boxes, "".join(span.text for passage in passages for span in passage.spans))
            require_line_order(boxes)
            require_no_strikethrough(cv2.subtract(text, page), boxes)
        except RenderError as error:
            raise RenderError(f"{kind.name} in {font.name}: {error}") from None
        for x0, y0, x1, y1 in (map(round, frame.box) for frame in layout.frames if frame.decoration == "reversed"):
            page[y0:y1, x0:x1] ^= 255
        if is_old and WORN_TYPE not in self.preset.without:
            page = letterpress(page, layout.em, plan.rng("letterpress"))
        boxes = _as_read(boxes)
        markup.elements = Elements(None, tuple(passage.figure for passage in passages if passage.figure))
        kept = [p for p in passages if not (self.preset.hide_captions and p.block.role == "caption")]
        metadata = {"is_vertical": kind.vertical, "num_columns": layout.columns, "kind": kind.name}
        return RenderedPage(font, markup, page, boxes, self.policy.label(_label_parts(kept, self.policy)), metadata)


def _visible(
    passages: list[Passage], frames: list[Frame], shot: Screenshot
) -> tuple[list[Passage], np.ndarray, np.ndarray]:
    """Cut each frame's passages at the first character outside it. Return them with their cells and pictures."""
    kept, cells, pictures, overflowed = [], [shot.cells[:0]], [], set()
    start, all_pictures = 0, iter(shot.pictures)
    for passage in passages:
        block, picture = passage.block, next(all_pictures) if passage.figure else None
        bounds, start = shot.cells[start : start + len(block.cells)], start + len(block.cells)
        frame, centres = frames[block.frame].box, (bounds[:, :2] + bounds[:, 2:]) / 2
        inside = ((centres > frame[:2]) & (centres < frame[2:])).all(axis=1)
        count = 0 if block.frame in overflowed else len(bounds) if inside.all() else int(inside.argmin())
        if count < len(bounds):
            overflowed.add(block.frame)
        if count:
            block = replace(block, cells=block.cells[:count], fonts=block.fonts[:count])
            kept.append(replace(passage, block=block, spans=_truncate(passage.spans, len("".join(block.cells)))))
            cells.append(bounds[:count])
            pictures += [picture] * (picture is not None)
    return kept, np.concatenate(cells), np.array(pictures).reshape(-1, 4)


def _as_read(boxes: Boxes) -> Boxes:
    """Name variant kana as the label does, and list the characters of a line that runs from the right in that order."""
    order = np.arange(len(boxes.characters))
    for line in (line for line in boxes.lines if line.block.from_right):
        order[line.start : line.end] = order[line.start : line.end][::-1]
    characters = tuple(boxes.characters[index].translate(_TO_ORDINARY) for index in order)
    return replace(boxes, characters=characters, character_corners=boxes.character_corners[order])


def _truncate(spans: Sequence[Span], characters: int) -> tuple[Span, ...]:
    """Return the start of the spans, up to this many characters. White space is not counted."""
    kept = []
    for span in spans:
        if start := re.match(rf"(?:\s*\S){{0,{characters}}}(?:\s+$)?", span.text):
            kept.append(replace(span, text=start[0]))
            characters -= len("".join(start[0].split()))
    return tuple(span for span in kept if span.text)


def _label_parts(passages: Sequence[Passage], policy: Policy) -> Iterator[tuple[str, str]]:
    def text_of(passage: Passage) -> str:
        text = "".join(policy.with_ruby(span.text, span.ruby) for span in passage.spans).strip()
        return (text[::-1] if passage.block.from_right else text).translate(_TO_ORDINARY)

    for table, group in groupby(passages, lambda passage: passage.row and passage.row[0]):
        if table:
            yield "table", policy.table([list(map(text_of, row)) for _, row in groupby(group, lambda cell: cell.row)])
        else:
            yield from ((passage.block.role, text_of(passage)) for passage in group)
