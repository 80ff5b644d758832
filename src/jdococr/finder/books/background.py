"""What a scan shows besides the page: the background, the cover, a ruler, labels, a colour chart and fingers."""

import random
from dataclasses import replace

import cv2
import numpy as np

from jdococr.finder.books.ink import Ink, blank, clouds, ellipse, fill, frame, overlap, stamp, stroke
from jdococr.finder.books.lettering import BookStyle, display
from jdococr.finder.books.ornaments import arabesque
from jdococr.pages.figures import ARTIFACT, Mark


def shift_mark(mark: Mark, x: float, y: float) -> Mark:
    x0, y0, x1, y1 = mark.bbox
    return replace(mark, bbox=(x0 + x, y0 + y, x1 + x, y1 + y))


def book_cover(style: BookStyle, width: int, height: int) -> tuple[np.ndarray, list[Mark]]:
    """Draw a cover of cloth, leather or paper, with a title slip and shelf marks. It often fills half of a spread."""
    rng = style.rng
    mottling = sum(clouds(width, height, cells, rng) * rng.uniform(0, 30) for cells in (3, 14, 70, 250))
    tone = np.asarray(mottling - np.mean(mottling) + rng.uniform(25, 170))
    if rng.random() < 0.5:  # The cover is embossed or woven.
        side = rng.randint(20, 90)
        pattern = np.tile(arabesque(side, side, rng, side / 3), (height // side + 1, width // side + 1))
        tone += pattern[:height, :width] * rng.uniform(-0.12, 0.12)
    tooling = blank(width, height)
    if not style.vertical and rng.random() < 0.6:
        frame(tooling, rng.randint(1, 4), rng.randint(10, 50))
        stamp(tooling, display(style, width * 2 // 3, height // 3), width / 6, height / 6)
    cover = (tone + tooling * rng.uniform(-0.2, 0.5)).clip(0, 255).astype(np.uint8)
    slips = [_slip(style.horizontal(), rng.randint(45, 110), rng.randint(50, 130)) for _ in range(rng.randint(0, 3))]
    if style.vertical:
        title = np.rot90(style.line(height * rng.uniform(0.35, 0.65), width * rng.uniform(0.08, 0.13) / style.em), -1)
        paper = 150 + rng.uniform(0, 80) - 70 * clouds(title.shape[1], len(title), rng.randint(2, 9), rng) ** 3
        slips.append((paper * (1 - title / 300)).clip(0, 255).astype(np.uint8))
    for slip in slips:
        x, y = (rng.choice([0.05, 0.95, 0.5]) * (a - b) for a, b in zip((width, height), slip.shape[::-1], strict=True))
        np.copyto(*overlap(cover, slip, x, y if len(slip) < 200 else 20))
    if spread := rng.random() < 0.6:
        background = np.full_like(cover, rng.choice([20, 150, 170, 190, 240]))
        if rng.random() < 0.6:
            chart = np.rot90(_colour_chart(style, int(height * rng.uniform(0.4, 0.8)), width // 7))
            np.copyto(*overlap(background, chart, rng.uniform(0.1, 0.7) * width, 0.15 * height))
        cover = np.hstack([cover, background][:: rng.choice([1, -1])])
    return on_background(cover, [], style.horizontal(), spread)


def on_background(page: np.ndarray, marks: list[Mark], style: BookStyle, spread: bool) -> tuple[np.ndarray, list[Mark]]:
    rng, (height, width) = style.rng, page.shape
    max_margin = rng.choice([0.03, 0.08, 0.16, 0.16, 0.16 if spread else 0.5])
    left, right, top, bottom = (int(side * rng.uniform(0.005, max_margin)) for side in (width, width, height, height))
    has_ruler = rng.random() < (0.6 if spread else 0.15)
    bottom += int(height * rng.uniform(0.08, 0.16)) * has_ruler
    grey = rng.choice([rng.randint(0, 50), rng.randint(110, 200), rng.randint(200, 255), 255])
    background = np.full((top + height + bottom, left + width + right), grey, np.uint8)
    if spread and rng.random() < 0.5:
        background[:, left + width // 2 - 8 : left + width // 2 + rng.randint(4, 20)] = rng.randint(0, 40)
    if rng.random() < 0.6:  # The cover and the edges of the other pages show around the page.
        overhang, x, y = rng.randint(3, 26), left + rng.randint(-8, 8), top + rng.randint(-4, 8)
        cover = overlap(background, blank(width + 2 * overhang, height + overhang), x - overhang, y - overhang / 2)[0]
        cover[:] = rng.choice([0, rng.randint(0, 200)])
        if rng.random() < 0.5:
            cover[3:-3, 3:-3] = clouds(max(2, cover.shape[1] - 6), 2, width // 2, rng)[0].clip(0, 1) * 110 + 110
    background[top : top + height, left : left + width] = page
    marks = [shift_mark(mark, left, top) for mark in marks]

    def add_object(image: np.ndarray, x: float, y: float, mask: Ink | None = None) -> None:
        target, source = overlap(background, image, x, y)
        np.copyto(target, source, where=True if mask is None else overlap(background, mask, x, y)[1] > 128)
        marks.append(Mark((max(0, x), max(0, y), max(0, x) + target.shape[1], max(0, y) + len(target)), ARTIFACT))

    if has_ruler:
        thick = int(height * rng.uniform(0.035, 0.07))
        y = top + height + rng.uniform(8, max(9, bottom - 2 * thick))
        add_object(_ruler(style, int(background.shape[1] * rng.choice([1, 1, 0.6, 0.3])), thick), 0, y)
        for _ in range(rng.randint(0, 2)):
            slip = rng.choice([_slip, _slip, _colour_chart])(style, int(width * rng.uniform(0.1, 0.5)), thick)
            add_object(slip, rng.uniform(0, width * 0.8), y + thick)
    if rng.random() < 0.05:
        add_object(np.rot90(_ruler(style, height, rng.randint(25, 45))), rng.choice([0, background.shape[1] - 30]), top)
    if rng.random() < 0.08:  # A shelf mark is stuck on the page.
        slip = _slip(style, rng.randint(45, 90), rng.randint(45, 80))
        add_object(slip, left + rng.choice([6, width - 96]), top + rng.choice([6, height - 86]))
    for _ in range(rng.choice([0, 0, 0, 0, 0, 0, 1, 2])):
        finger, mask = _finger(rng, int(height * rng.uniform(0.04, 0.08)), left + right + 40)
        x, direction = (0, 1) if rng.random() < 0.5 else (background.shape[1] - finger.shape[1], -1)
        add_object(finger[:, ::direction], x, top + rng.uniform(0.1, 0.85) * height, mask[:, ::direction])
    return background, marks


def _ruler(style: BookStyle, length: int, thick: int) -> np.ndarray:
    rng, ink = style.rng, blank(length, thick)
    step, upright, both_edges = rng.uniform(2.2, 5), rng.random() < 0.5, rng.random() < 0.5
    for number, x in enumerate(np.arange(2, length, step)):
        tick_length = thick * (0.16 + 0.08 * (number % 5 == 0) + 0.1 * (number % 10 == 0))
        ink[: int(tick_length), int(x)] = 255
        ink[-int(tick_length) :, int(x)] = 255 * both_edges
        if number % 10 == 0:
            digits = style.line(thick * 0.5, thick * 0.42 / style.em, "digits")
            stamp(ink, digits if upright else np.rot90(digits), x - thick * 0.25, thick * 0.28)
    pixels = cv2.convertScaleAbs(255 - ink, alpha=rng.uniform(0.7, 1))
    return 255 - pixels if rng.random() < 0.15 else pixels


def _slip(style: BookStyle, width: int, height: int) -> np.ndarray:
    ink, rows = blank(width, height), 1 if width > 2 * height else 3
    for y in np.arange(rows) * height / rows:
        stamp(ink, style.line(width * 0.8, height / rows * 0.5 / style.em), width * 0.1, y + height / rows * 0.12)
        stroke(ink, [(0, y), (width, y)])
    if rows > 1:
        frame(ink, 2, 2)
    return cv2.convertScaleAbs(255 - ink, alpha=style.rng.uniform(0.75, 1))


def _colour_chart(style: BookStyle, width: int, height: int) -> np.ndarray:
    shape = style.rng.randint(1, 2), style.rng.randint(6, 18)
    patches = np.random.default_rng(style.rng.getrandbits(32)).integers(10, 250, shape, np.uint8)
    patches = np.sort(patches) if style.rng.random() < 0.5 else patches
    return cv2.resize(patches, (width, height), interpolation=cv2.INTER_NEAREST)


def _finger(rng: random.Random, thick: int, length: int) -> tuple[np.ndarray, Ink]:
    """Return a finger that points right, and its mask."""
    length = min(length, 3 * thick) + thick // 2
    mask = blank(length, thick)
    cv2.line(mask, (-thick, thick // 2 + rng.randint(-6, 6)), (length - thick // 2, thick // 2), 255, thick - 2)
    rounded = cv2.blur(mask, (thick // 2, thick // 2)) / 255
    skin = rng.uniform(60, 215) * (0.45 + 0.55 * rounded) * (0.9 + 0.15 * clouds(length, thick, 9, rng))
    finger = skin.clip(0, 255).astype(np.uint8)
    if rng.random() < 0.6:
        nail = ellipse((length - 0.5 * thick, thick / 2), (0.36 * thick, 0.28 * thick))
        fill(finger, nail, min(255, int(skin.max()) + 15))
    return finger, mask
