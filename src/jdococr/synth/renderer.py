"""What a worker does: a page's elements are set, proved, illustrated, masked, given noise and encoded."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import cv2
import numpy as np
from PIL import Image

from jdococr.errors import UserError
from jdococr.fonts.font import Font
from jdococr.fonts.library import Library
from jdococr.pages.images import picture_at, read_image
from jdococr.pages.transcription import Policy
from jdococr.runtime.files import Row
from jdococr.synth.elements.drawings import draw
from jdococr.synth.elements.page import Drawing, Elements, Figure
from jdococr.synth.layout.boxes import Boxes, bounds_of, whole_pixels
from jdococr.synth.layout.browser import Browser, Shot
from jdococr.synth.layout.markup import Markup, typeset
from jdococr.synth.layout.style import Style
from jdococr.synth.layout.verify import RenderError, line_areas, prove, require_inside
from jdococr.synth.noise.copies import drawn_defects, with_defects
from jdococr.synth.noise.scan import scanned
from jdococr.synth.output.store import EncodedPage
from jdococr.synth.plan import AUGRAPHY, COPIED, SCAN, PagePlan
from jdococr.synth.settings import Preset, SynthConfig

_ATTEMPTS = 6
# Ink that Augraphy has bled reaches this far.
_BLEED_PX = 4


@dataclass(frozen=True)
class RenderedPage:
    """A page's text, set and checked."""

    font: Font
    markup: Markup
    pixels: np.ndarray
    boxes: Boxes
    label: str
    # More columns for metadata.jsonl.
    metadata: Row = field(default_factory=dict)
    # Why earlier settings of it were thrown away.
    misprints: list[str] = field(default_factory=list)


@dataclass
class Renderer:
    preset: Preset
    library: Library
    image_format: str
    shoot: Callable[[Markup], Shot]
    policy: Policy = field(default_factory=Policy)

    @classmethod
    def with_browser(cls, config: SynthConfig, library: Library) -> Self:
        return cls(config.preset, library, config.image_format, Browser(config.chromium).shoot, config.policy)

    def __call__(self, order: tuple[PagePlan, Elements]) -> EncodedPage:
        plan, proof = order[0], self.proof(*order)
        pixels, boxes = self.finish(plan, proof)
        metadata = {"font": proof.font.name, "num_figures": len(boxes.figure_corners), **proof.metadata}
        if plan.noise == COPIED:
            defects = drawn_defects([line.block.font_px for line in boxes.lines], rng := plan.rng("copy"))
            pixels, metadata["defects"] = with_defects(pixels, defects, rng), " ".join(defects)
        elif self.preset.copy_share:
            metadata["defects"] = ""
        geometry = {"width": pixels.shape[1], "height": pixels.shape[0], **boxes.record()}
        notes = {"replaced": proof.markup.replaced, "misprints": proof.misprints}
        return EncodedPage(encode(pixels, self.image_format), self.image_format, proof.label, metadata, geometry, notes)

    def proof(self, plan: PagePlan, elements: Elements) -> RenderedPage:
        """A page that fails its check is set again, in other measurements and another font."""
        misprints: list[str] = []
        for attempt in range(_ATTEMPTS):
            try:
                return replace(self.attempt(plan, elements, attempt), misprints=misprints)
            except RenderError as misprint:
                misprints.append(str(misprint))
        raise UserError(f"{plan.text.document} could not be set faithfully ({misprints[-1]}); check its odd characters")

    def attempt(self, plan: PagePlan, elements: Elements, attempt: int) -> RenderedPage:
        fonts, rng = self.library.for_direction(plan.vertical), plan.rng(f"style/{attempt}")
        font = fonts[(plan.choose_evenly("font", len(fonts)) + attempt) % len(fonts)]
        style = Style.drawn(plan.vertical, plan.columns, self.preset.black_ink, rng)
        markup = typeset(elements, style, self.library.fallbacks(font), rng)
        shot = self.shoot(markup)
        boxes = Boxes.measured(markup.blocks, shot.cells, shot.pictures)
        try:
            prove(shot.pixels, boxes, markup.elements.label(), style)
        except RenderError as misprint:
            raise RenderError(f"{font.name}: {misprint}") from None
        return RenderedPage(
            font, markup, shot.pixels, boxes, markup.elements.label(captions=not self.preset.hide_captions)
        )

    def finish(self, plan: PagePlan, proof: RenderedPage) -> tuple[np.ndarray, Boxes]:
        pixels, boxes = illustrated(proof), proof.boxes
        if pixels.ndim == 2 and plan.noise in (SCAN, AUGRAPHY):
            pixels = cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR)
        if plan.noise == AUGRAPHY:
            from jdococr.synth.noise import worn  # Augraphy takes two seconds to import

            pixels = worn.inked(pixels, plan.vertical, plan.rng("ink"))
        pixels, boxes = self._masked(pixels, boxes)
        if plan.noise == AUGRAPHY:
            pixels, boxes = worn.worn(pixels, boxes, plan.rng("wear"))
        elif plan.noise == SCAN:
            pixels, boxes = scanned(pixels, boxes, plan.rng("scan"))
        require_inside(pixels, boxes)
        return pixels, boxes

    def _masked(self, pixels: np.ndarray, boxes: Boxes) -> tuple[np.ndarray, Boxes]:
        figures, captions = self.preset.hide_figures, self.preset.hide_captions
        areas = list(whole_pixels(bounds_of(boxes.figure_corners), _BLEED_PX)) if figures else []
        if captions:
            areas += [
                area for area, line in zip(line_areas(boxes), boxes.lines, strict=True) if line.block.role == "caption"
            ]
        for left, top, right, bottom in areas:
            pixels[top:bottom, left:right] = 255
        return pixels, (boxes.without(figures, captions) if areas else boxes)


def illustrated(proof: RenderedPage) -> np.ndarray:
    """Pictures are pasted here: a browser would decode, scale and encode them again, at several times the cost."""
    figures = [block for block in proof.markup.elements.blocks if isinstance(block, Figure)]
    if not figures:
        return proof.pixels
    pixels = cv2.cvtColor(proof.pixels, cv2.COLOR_GRAY2BGR)
    for figure, (left, top, right, bottom) in zip(
        figures, whole_pixels(bounds_of(proof.boxes.figure_corners)), strict=True
    ):
        pixels[top:bottom, left:right] = picture_of(figure, int(right - left), int(bottom - top))
    return pixels


def picture_of(figure: Figure, width: int, height: int) -> np.ndarray:
    if isinstance(figure.picture, Drawing):
        return draw(figure.picture, width, height)
    image = read_image(picture_at(figure.picture))
    return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=2))[..., ::-1]


def encode(pixels: np.ndarray, image_format: str) -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, 95] if image_format == "jpeg" else []
    return cv2.imencode(f".{image_format}", pixels, options)[1].tobytes()
