"""Setting a real page: what has run out of its frame is hidden, and leaves the label too."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import cv2
import numpy as np

from jdococr.pages.transcription import Policy
from jdococr.synth.elements.page import Elements
from jdococr.synth.layout.boxes import Boxes
from jdococr.synth.layout.browser import Shot
from jdococr.synth.layout.verify import RenderError, prove_ink, require_clear_of, require_lines_follow
from jdococr.synth.plan import PagePlan
from jdococr.synth.real.kinds import KINDS
from jdococr.synth.real.layout import Layout
from jdococr.synth.real.markup import Compositor, Passage
from jdococr.synth.real.spec import PageSpec, Span
from jdococr.synth.real.writer import Writer
from jdococr.synth.renderer import RenderedPage, Renderer

# The rest are in any of the fonts, as leaflets and letters are.
_PLAIN_SHARE, _MINCHO_SHARE = 0.9, 0.75


class RealRenderer(Renderer):
    def attempt(self, plan: PagePlan, elements: Elements, attempt: int) -> RenderedPage:
        rng, direction = plan.rng(f"real/{attempt}"), self.preset.direction
        kinds = [
            kind for kind in KINDS for _ in range(kind.count) if direction != ("vertical", "horizontal")[kind.vertical]
        ]
        kind = kinds[plan.choose_evenly("kind", len(kinds))]
        sheet = Layout(kind, Writer(elements, plan.rest, plan.others, rng), rng).sheet
        gothic = rng.choice(self.library.plain(serif=False))
        usual = self.library.plain(serif=kind.name == "old" or rng.random() < _MINCHO_SHARE)
        font = rng.choice(usual if rng.random() < _PLAIN_SHARE else self.library.for_direction(True))
        fallbacks = self.library.fallbacks
        compositor = Compositor(sheet, fallbacks(font), fallbacks(gothic), stacked=rng.random() < 0.7)
        shot = self.shoot(markup := compositor.markup)
        passages, cells, pictures = _shown(compositor.passages, sheet, shot)
        boxes = Boxes.measured([passage.block for passage in passages], cells, pictures)
        text, page = cv2.split(shot.pixels)[:0:-1]
        try:
            prove_ink(text, boxes, "".join(span.text for passage in passages for span in passage.spans))
            require_lines_follow(boxes)
            require_clear_of(cv2.subtract(text, page), boxes)
        except RenderError as misprint:
            raise RenderError(f"{kind.name} in {font.name}: {misprint}") from None
        for x0, y0, x1, y1 in (map(round, frame.box) for frame in sheet.frames if frame.look == "reversed"):
            page[y0:y1, x0:x1] ^= 255
        markup.elements = Elements(None, tuple(passage.figure for passage in passages if passage.figure))
        kept = (p for p in passages if not (self.preset.hide_captions and p.block.role == "caption"))
        metadata = {"is_vertical": sheet.vertical, "num_columns": sheet.columns, "kind": sheet.kind}
        return RenderedPage(font, markup, page, boxes, self.policy.label(_parts(list(kept), self.policy)), metadata)


def _shown(passages: Sequence[Passage], sheet: PageSpec, shot: Shot) -> tuple[list[Passage], np.ndarray, np.ndarray]:
    """Each frame's passages up to its first character that lies outside it, with their cells and pictures."""
    kept, cells, pictures, full = [], [shot.cells[:0]], [], set()
    start, waiting = 0, iter(shot.pictures)
    for passage in passages:
        block, picture = passage.block, next(waiting) if passage.figure else None
        own, start = shot.cells[start : start + len(block.cells)], start + len(block.cells)
        frame, centres = sheet.frames[block.frame].box, (own[:, :2] + own[:, 2:]) / 2
        inside = ((centres > frame[:2]) & (centres < frame[2:])).all(axis=1)
        count = 0 if block.frame in full else len(own) if inside.all() else int(inside.argmin())
        if count < len(own):
            full.add(block.frame)
        if count:
            block = replace(block, cells=block.cells[:count], fonts=block.fonts[:count])
            kept.append(replace(passage, block=block, spans=_start_of(passage.spans, len("".join(block.cells)))))
            cells.append(own[:count])
            pictures += [picture] * (picture is not None)
    return kept, np.concatenate(cells), np.array(pictures).reshape(-1, 4)


def _start_of(spans: Sequence[Span], characters: int) -> tuple[Span, ...]:
    """White space is not counted."""
    kept = []
    for span in spans:
        if start := re.match(rf"(?:\s*\S){{0,{characters}}}(?:\s+$)?", span.text):
            kept.append(replace(span, text=start[0]))
            characters -= len("".join(start[0].split()))
    return tuple(span for span in kept if span.text)


def _parts(passages: Sequence[Passage], policy: Policy) -> Iterator[tuple[str, str]]:
    def text_of(passage: Passage) -> str:
        return "".join(policy.glossed(span.text, span.ruby) for span in passage.spans).strip()

    for table, group in groupby(passages, lambda passage: passage.row and passage.row[0]):
        if table:
            yield "table", policy.table([list(map(text_of, row)) for _, row in groupby(group, lambda cell: cell.row)])
        else:
            yield from ((passage.block.role, text_of(passage)) for passage in group)
