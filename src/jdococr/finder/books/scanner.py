"""A library's scan of a book, with worn type on aged paper, as a photograph or as high-contrast microfilm."""

import random
from dataclasses import replace

import cv2
import numpy as np

from jdococr.finder.books.assets import Assets
from jdococr.finder.books.background import book_cover, on_background, shift_mark
from jdococr.finder.books.ink import Ink, clouds, ellipse, fade, fill, stroke
from jdococr.finder.books.lettering import BookStyle, annotate
from jdococr.finder.books.page_layout import BookPage
from jdococr.pages.figures import ARTIFACT, Mark
from jdococr.synth.layout.boxes import bounds_of, corners_of

_NO_FIGURES_SHARE = 0.22


def scanned_book(assets: Assets, rng: random.Random, covers: float = 0) -> tuple[np.ndarray, list[Mark]]:
    """Return a grey page or spread and its boxes. Artifacts are not figures. `covers` is the probability of a cover."""
    script = rng.choices(["latin", "vertical", "horizontal"], [4.5, 4.5, 1])[0]
    spread = rng.random() < (0.55 if script == "vertical" else 0.2)
    height = rng.randint(640, 800) if spread else rng.randint(780, 980)
    width = int(height * rng.uniform(0.6, 0.78))
    em = height / (rng.uniform(34, 95) if script == "latin" else rng.uniform(24, 85))
    leading = rng.uniform(0.95, 1.5) if script == "latin" else rng.uniform(1.1, 2)
    style = BookStyle(assets, rng, assets.face(script != "latin", rng), script, em, leading)
    if covers and rng.random() < covers:
        return _photograph(*book_cover(style, width, height), rng)
    figure_rate = 0 if rng.random() < _NO_FIGURES_SHARE else rng.choice([0.45, 0.6, 0.85])
    pages = [BookPage(style, width, height, figure_rate) for _ in range(1 + spread)]
    marks = [shift_mark(mark, number * width, 0) for number, page in enumerate(pages) for mark in page.marks]
    pixels = _add_paper(_add_print_defects(np.hstack([page.ink for page in pages]), style), spread, style, marks)
    if rng.random() < 0.65:
        pixels, marks = on_background(pixels, marks, style.horizontal(), spread)
    return _photograph(pixels, marks, rng)


def _add_print_defects(ink: Ink, style: BookStyle) -> Ink:
    """Make the print waver as woodblocks do, spread as old type does, fade, and show through from the back."""
    rng, (height, width) = style.rng, ink.shape
    if rng.random() < 0.45:
        sway, cells = rng.uniform(1, 5.5 if style.vertical else 2.5), int(width / rng.uniform(7, 22))
        xs = np.arange(width, dtype=np.float32) + (clouds(width, height, cells, rng) - 0.5) * sway
        ys = np.arange(height, dtype=np.float32)[:, None] + (clouds(width, height, cells, rng) - 0.5) * sway
        ink = cv2.remap(ink, xs, ys, cv2.INTER_LINEAR)
    if rng.random() < 0.3:
        ink = cv2.addWeighted(ink, 0.4, cv2.dilate(ink, np.ones((2, 2), np.uint8)), 0.7, 0)
    if rng.random() < 0.4:
        ink = fade(ink, clouds(width, height, rng.choice([4, 12, 60]), rng) * 0.5 + rng.uniform(0.45, 0.8))
    if rng.random() < 0.45:
        back = BookPage(style, width, height, 0.3).ink if rng.random() < 0.3 else np.roll(ink, rng.randint(5, 60), 0)
        back = cv2.blur(np.ascontiguousarray(back[:, ::-1]), (rng.randint(2, 5),) * 2)
        ink = np.maximum(ink, cv2.convertScaleAbs(back, alpha=rng.uniform(0.04, 0.2)))
    return ink


def _add_paper(ink: Ink, spread: bool, style: BookStyle, marks: list[Mark]) -> np.ndarray:
    rng, (height, width) = style.rng, ink.shape
    if rng.random() < 0.15:
        return 255 - ink
    for _ in range(rng.choice([0, 0, 0, 1, 3, 8])):  # These are wormholes, tears and readers' pen marks.
        start = np.array([rng.uniform(0, width), rng.uniform(0, height)])
        path = np.cumsum([(rng.gauss(0, 3), rng.gauss(0, 3)) for _ in range(rng.randint(3, 25))], 0)
        stroke(ink, start + path * rng.uniform(0.5, 2), rng.randint(1, 4), tone=rng.randint(70, 255))
    for _ in range(rng.choice([0, 0, 10, 80])):
        fill(ink, ellipse((rng.uniform(0, width), rng.uniform(0, height)), rng.uniform(0.5, 3), 6), 150)
    if rng.random() < 0.1:
        annotate(ink, replace(style, face=style.assets.face(style.script != "latin", rng), em=style.em * 2.2), 2)
    small = width // 4, height // 4
    paper = rng.uniform(150, 250) * (1 - rng.uniform(0, 0.14) * clouds(*small, rng.randint(2, 9), rng))
    if rng.random() < 0.3:  # The paper has damp stains.
        damp = clouds(*small, rng.randint(3, 9), rng) + 0.2 * clouds(*small, 25, rng)
        paper *= 1 - rng.uniform(0.05, 0.25) * ((damp - rng.uniform(0.75, 1)) * 12).clip(0, 1)
    gutter = 0.5 if spread else rng.choice([0, 1])
    shade = np.exp(-abs(np.linspace(0, 1, small[0]) - gutter) / rng.uniform(0.004, 0.05))
    paper = cv2.resize((paper * (1 - rng.uniform(0, 0.7) * shade)).clip(0, 255).astype(np.uint8), (width, height))
    if rng.random() < 0.1:
        x, y = rng.uniform(0, 0.8) * width, rng.choice([0, 0.93]) * height
        marks.append(Mark((x, y, x + 0.2 * width, y + 0.07 * height), ARTIFACT))
    return cv2.multiply(paper, 255 - cv2.convertScaleAbs(ink, alpha=rng.uniform(0.6, 1)), scale=1 / 255)


def _photograph(pixels: np.ndarray, marks: list[Mark], rng: random.Random) -> tuple[np.ndarray, list[Mark]]:
    height, width = pixels.shape
    rotation = cv2.getRotationMatrix2D((width / 2, height / 2), rng.gauss(0, 0.7), 1)
    pixels = cv2.warpAffine(pixels, rotation, (width, height), borderMode=cv2.BORDER_REPLICATE)
    if marks:
        corners = cv2.transform(corners_of(np.array([mark.bbox for mark in marks], np.float32)), rotation)
        boxes = bounds_of(corners).clip(0, [width, height] * 2).round(1).tolist()
        marks = [replace(mark, bbox=tuple(box)) for mark, box in zip(marks, boxes, strict=True)]
    if rng.random() < 0.22:  # Microfilm has a very high contrast.
        paper = float(np.median(pixels[height // 4 : -height // 4 : 4, width // 4 : -width // 4 : 4]))
        threshold = max(paper, float(np.percentile(pixels[::4, ::4], 60))) * rng.uniform(0.74, 0.86)
        pixels = cv2.LUT(pixels, ((np.arange(256) - threshold) * 9 + 128).clip(0, 255).astype(np.uint8))
    return pixels, [mark for mark in marks if _is_visible(pixels, mark)]


def _is_visible(pixels: np.ndarray, mark: Mark) -> bool:
    """Tell whether a marked area can still be seen, because microfilm can erase a faint figure completely."""
    x0, y0, x1, y1 = map(int, mark.bbox)
    return min(x1 - x0, y1 - y0) >= 6 and (mark.kind == ARTIFACT or float(pixels[y0:y1, x0:x1].std()) > 5)
