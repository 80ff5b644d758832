"""The work of one worker. It renders and verifies a page, pastes its pictures, masks it, adds noise and encodes it."""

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
from jdococr.synth.layout.browser import Browser, Screenshot
from jdococr.synth.layout.markup import Markup, typeset
from jdococr.synth.layout.style import Style
from jdococr.synth.layout.verify import RenderError, line_areas, require_inside, verify_page
from jdococr.synth.noise.defects import sample_defects, show_through, with_defects
from jdococr.synth.noise.scan import scan_page
from jdococr.synth.output.store import EncodedPage
from jdococr.synth.plan import AUGRAPHY, COPIED, SCAN, PagePlan
from jdococr.synth.settings import Preset, SynthConfig

_ATTEMPTS = 6
# Augraphy's ink bleed spreads ink by at most this many pixels.
_BLEED_PX = 4


@dataclass(frozen=True)
class RenderedPage:
    """A page whose text is rendered and verified. It has no pictures or noise yet."""

    font: Font
    markup: Markup
    pixels: np.ndarray
    boxes: Boxes
    label: str
    # These are extra columns for metadata.jsonl.
    metadata: Row = field(default_factory=dict)
    # These say why earlier attempts at this page were rejected.
    errors: list[str] = field(default_factory=list)


@dataclass
class Renderer:
    preset: Preset
    library: Library
    image_format: str
    screenshot: Callable[[Markup], Screenshot]
    policy: Policy = field(default_factory=Policy)

    @classmethod
    def with_browser(cls, config: SynthConfig, library: Library) -> Self:
        return cls(config.preset, library, config.image_format, Browser(config.chromium).screenshot, config.policy)

    def __call__(self, task: tuple[PagePlan, Elements]) -> EncodedPage:
        plan, page = task[0], self.render(*task)
        pixels, boxes = self.postprocess(plan, page)
        metadata = {"font": page.font.name, "num_figures": len(boxes.figure_corners), **page.metadata}
        if plan.noise == COPIED:
            defects = sample_defects([line.block.font_px for line in boxes.lines], rng := plan.rng("copy"))
            metadata["defects"] = " ".join(defects)
            if self.preset.real and "show_through" in defects:
                pixels = show_through(pixels, defects.pop("show_through"), rng, self._back_of(*task, pixels))
            pixels = with_defects(pixels, defects, rng)
        elif self.preset.copy_share:
            metadata["defects"] = ""
        geometry = {"width": pixels.shape[1], "height": pixels.shape[0], **boxes.record()}
        notes = {"replaced": page.markup.replaced, "misprints": page.errors}
        options = [cv2.IMWRITE_JPEG_QUALITY, 95] if self.image_format == "jpeg" else []
        image = cv2.imencode(f".{self.image_format}", pixels, options)[1].tobytes()
        return EncodedPage(image, self.image_format, page.label, metadata, geometry, notes)

    def render(self, plan: PagePlan, elements: Elements) -> RenderedPage:
        """Render and verify the page. If it fails verification, try again with another style and font."""
        errors: list[str] = []
        for attempt in range(_ATTEMPTS):
            try:
                return replace(self.attempt(plan, elements, attempt), errors=errors)
            except RenderError as error:
                errors.append(str(error))
        raise UserError(f"{plan.text.document} could not be rendered ({errors[-1]}); check its odd characters")

    def _back_of(self, plan: PagePlan, elements: Elements, front: np.ndarray) -> np.ndarray | None:
        """Set another page of the same kind, to show through this one."""
        try:
            back = cv2.resize(self.attempt(plan, elements, _ATTEMPTS).pixels, front.shape[1::-1])
        except RenderError:
            return None
        return back if front.ndim == 2 else cv2.cvtColor(back, cv2.COLOR_GRAY2BGR)

    def attempt(self, plan: PagePlan, elements: Elements, attempt: int) -> RenderedPage:
        fonts, rng = self.library.for_direction(plan.vertical), plan.rng(f"style/{attempt}")
        font = fonts[(plan.choose_evenly("font", len(fonts)) + attempt) % len(fonts)]
        style = Style.sample(plan.vertical, plan.columns, self.preset.black_ink, rng)
        markup = typeset(elements, style, self.library.fallbacks(font), rng)
        screenshot = self.screenshot(markup)
        boxes = Boxes.from_cells(markup.blocks, screenshot.cells, screenshot.pictures)
        try:
            verify_page(screenshot.pixels, boxes, markup.elements.label(), style)
        except RenderError as error:
            raise RenderError(f"{font.name}: {error}") from None
        label = markup.elements.label(captions=not self.preset.hide_captions)
        return RenderedPage(font, markup, screenshot.pixels, boxes, label)

    def postprocess(self, plan: PagePlan, page: RenderedPage) -> tuple[np.ndarray, Boxes]:
        pixels, boxes = paste_pictures(page), page.boxes
        if pixels.ndim == 2 and plan.noise in (SCAN, AUGRAPHY):
            pixels = cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR)
        if plan.noise == AUGRAPHY:
            from jdococr.synth.noise import wear  # Augraphy takes two seconds to import.

            pixels = wear.add_ink_effects(pixels, plan.vertical, plan.rng("ink"))
        pixels, boxes = self._mask_ablated(pixels, boxes)
        if plan.noise == AUGRAPHY:
            pixels, boxes = wear.add_paper_effects(pixels, boxes, plan.rng("wear"))
        elif plan.noise == SCAN:
            pixels, boxes = scan_page(pixels, boxes, plan.rng("scan"))
        require_inside(pixels, boxes)
        return pixels, boxes

    def _mask_ablated(self, pixels: np.ndarray, boxes: Boxes) -> tuple[np.ndarray, Boxes]:
        figures, captions = self.preset.hide_figures, self.preset.hide_captions
        areas = list(whole_pixels(bounds_of(boxes.figure_corners), _BLEED_PX)) if figures else []
        if captions:
            is_caption = [line.block.role == "caption" for line in boxes.lines]
            areas += list(line_areas(boxes)[is_caption])
        for left, top, right, bottom in areas:
            pixels[top:bottom, left:right] = 255
        return pixels, (boxes.without(figures, captions) if areas else boxes)


def paste_pictures(page: RenderedPage) -> np.ndarray:
    """Paste the figures into the page. A browser would decode, scale and encode them at several times the cost."""
    figures = [block for block in page.markup.elements.blocks if isinstance(block, Figure)]
    if not figures:
        return page.pixels
    pixels = cv2.cvtColor(page.pixels, cv2.COLOR_GRAY2BGR)
    areas = whole_pixels(bounds_of(page.boxes.figure_corners))
    for figure, (left, top, right, bottom) in zip(figures, areas, strict=True):
        pixels[top:bottom, left:right] = render_figure(figure, int(right - left), int(bottom - top))
    return pixels


def render_figure(figure: Figure, width: int, height: int) -> np.ndarray:
    if isinstance(figure.picture, Drawing):
        return draw(figure.picture, width, height)
    image = read_image(picture_at(figure.picture))
    return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=2))[..., ::-1]
