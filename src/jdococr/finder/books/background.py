"""What a scan shows besides the page: the desk, the cover, a ruler, slips, a colour chart and fingers."""

import random
from dataclasses import replace

import cv2
import numpy as np

from jdococr.finder.books.ink import Ink, blank, clouds, fill, frame, oval, overlap, stamp, stroke
from jdococr.finder.books.lettering import Hand, display
from jdococr.finder.books.ornaments import arabesque
from jdococr.pages.figures import ARTIFACT, Mark


def moved(mark: Mark, x: float, y: float) -> Mark:
    x0, y0, x1, y1 = mark.bbox
    return replace(mark, bbox=(x0 + x, y0 + y, x1 + x, y1 + y))


def cover_on_desk(hand: Hand, width: int, height: int) -> tuple[np.ndarray, list[Mark]]:
    """Cloth, leather or paper, with a title slip and shelf marks, often alone on half of the desk."""
    rng = hand.rng
    mottling = sum(clouds(width, height, cells, rng) * rng.uniform(0, 30) for cells in (3, 14, 70, 250))
    tone = np.asarray(mottling - np.mean(mottling) + rng.uniform(25, 170))
    if rng.random() < 0.5:  # embossed or woven
        side = rng.randint(20, 90)
        pattern = np.tile(arabesque(side, side, rng, side / 3), (height // side + 1, width // side + 1))
        tone += pattern[:height, :width] * rng.uniform(-0.12, 0.12)
    tooling = blank(width, height)
    if not hand.vertical and rng.random() < 0.6:
        frame(tooling, rng.randint(1, 4), rng.randint(10, 50))
        stamp(tooling, display(hand, width * 2 // 3, height // 3), width / 6, height / 6)
    cover = (tone + tooling * rng.uniform(-0.2, 0.5)).clip(0, 255).astype(np.uint8)
    slips = [_slip(hand.level(), rng.randint(45, 110), rng.randint(50, 130)) for _ in range(rng.randint(0, 3))]
    if hand.vertical:
        title = np.rot90(hand.line(height * rng.uniform(0.35, 0.65), width * rng.uniform(0.08, 0.13) / hand.em), -1)
        paper = 150 + rng.uniform(0, 80) - 70 * clouds(title.shape[1], len(title), rng.randint(2, 9), rng) ** 3
        slips.append((paper * (1 - title / 300)).clip(0, 255).astype(np.uint8))
    for slip in slips:
        x, y = (rng.choice([0.05, 0.95, 0.5]) * (a - b) for a, b in zip((width, height), slip.shape[::-1], strict=True))
        under, shown = overlap(cover, slip, x, y if len(slip) < 200 else 20)
        under[:] = shown
    if spread := rng.random() < 0.6:
        desk = np.full_like(cover, rng.choice([20, 150, 170, 190, 240]))
        if rng.random() < 0.6:
            chart = np.rot90(_colour_chart(hand, int(height * rng.uniform(0.4, 0.8)), width // 7))
            under, shown = overlap(desk, chart, rng.uniform(0.1, 0.7) * width, 0.15 * height)
            under[:] = shown
        cover = np.hstack([cover, desk][:: rng.choice([1, -1])])
    return on_desk(cover, [], hand.level(), spread)


def on_desk(page: np.ndarray, marks: list[Mark], hand: Hand, spread: bool) -> tuple[np.ndarray, list[Mark]]:
    rng, (height, width) = hand.rng, page.shape
    most = rng.choice([0.03, 0.08, 0.16, 0.16, 0.16 if spread else 0.5])
    left, right, top, bottom = (int(side * rng.uniform(0.005, most)) for side in (width, width, height, height))
    measured = rng.random() < (0.6 if spread else 0.15)
    bottom += int(height * rng.uniform(0.08, 0.16)) * measured
    ground = rng.choice([rng.randint(0, 50), rng.randint(110, 200), rng.randint(200, 255), 255])
    desk = np.full((top + height + bottom, left + width + right), ground, np.uint8)
    if spread and rng.random() < 0.5:
        desk[:, left + width // 2 - 8 : left + width // 2 + rng.randint(4, 20)] = rng.randint(0, 40)
    if rng.random() < 0.6:  # the cover, and the edges of the other leaves
        reach, x, y = rng.randint(3, 26), left + rng.randint(-8, 8), top + rng.randint(-4, 8)
        cover = overlap(desk, blank(width + 2 * reach, height + reach), x - reach, y - reach / 2)[0]
        cover[:] = rng.choice([0, rng.randint(0, 200)])
        if rng.random() < 0.5:
            cover[3:-3, 3:-3] = clouds(max(2, cover.shape[1] - 6), 2, width // 2, rng)[0].clip(0, 1) * 110 + 110
    desk[top : top + height, left : left + width] = page
    marks = [moved(mark, left, top) for mark in marks]

    def lay(thing: np.ndarray, x: float, y: float, shape: Ink | None = None) -> None:
        under, shown = overlap(desk, thing, x, y)
        np.copyto(under, shown, where=True if shape is None else overlap(desk, shape, x, y)[1] > 128)
        marks.append(Mark((max(0, x), max(0, y), max(0, x) + under.shape[1], max(0, y) + len(under)), ARTIFACT))

    if measured:
        thick = int(height * rng.uniform(0.035, 0.07))
        y = top + height + rng.uniform(8, max(9, bottom - 2 * thick))
        lay(_ruler(hand, int(desk.shape[1] * rng.choice([1, 1, 0.6, 0.3])), thick), 0, y)
        for _ in range(rng.randint(0, 2)):
            slip = rng.choice([_slip, _slip, _colour_chart])(hand, int(width * rng.uniform(0.1, 0.5)), thick)
            lay(slip, rng.uniform(0, width * 0.8), y + thick)
    if rng.random() < 0.05:
        lay(np.rot90(_ruler(hand, height, rng.randint(25, 45))), rng.choice([0, desk.shape[1] - 30]), top)
    if rng.random() < 0.08:  # a shelf mark
        slip = _slip(hand, rng.randint(45, 90), rng.randint(45, 80))
        lay(slip, left + rng.choice([6, width - 96]), top + rng.choice([6, height - 86]))
    for _ in range(rng.choice([0, 0, 0, 0, 0, 0, 1, 2])):
        finger, shape = _finger(rng, int(height * rng.uniform(0.04, 0.08)), left + right + 40)
        if rng.random() < 0.5:
            lay(finger, 0, top + rng.uniform(0.1, 0.85) * height, shape)
        else:
            x = desk.shape[1] - finger.shape[1]
            lay(finger[:, ::-1], x, top + rng.uniform(0.1, 0.85) * height, shape[:, ::-1])
    return desk, marks


def _ruler(hand: Hand, length: int, thick: int) -> np.ndarray:
    rng, ink = hand.rng, blank(length, thick)
    step, upright, both = rng.uniform(2.2, 5), rng.random() < 0.5, rng.random() < 0.5
    for number, x in enumerate(np.arange(2, length, step)):
        reach = thick * (0.16 + 0.08 * (number % 5 == 0) + 0.1 * (number % 10 == 0))
        ink[: int(reach), int(x)] = 255
        ink[-int(reach) :, int(x)] = 255 * both
        if number % 10 == 0:
            figure = hand.line(thick * 0.5, thick * 0.42 / hand.em, "digits")
            stamp(ink, figure if upright else np.rot90(figure), x - thick * 0.25, thick * 0.28)
    shown = cv2.convertScaleAbs(255 - ink, alpha=rng.uniform(0.7, 1))
    return 255 - shown if rng.random() < 0.15 else shown


def _slip(hand: Hand, width: int, height: int) -> np.ndarray:
    ink, rows = blank(width, height), 1 if width > 2 * height else 3
    for y in np.arange(rows) * height / rows:
        stamp(ink, hand.line(width * 0.8, height / rows * 0.5 / hand.em), width * 0.1, y + height / rows * 0.12)
        stroke(ink, [(0, y), (width, y)])
    if rows > 1:
        frame(ink, 2, 2)
    return cv2.convertScaleAbs(255 - ink, alpha=hand.rng.uniform(0.75, 1))


def _colour_chart(hand: Hand, width: int, height: int) -> np.ndarray:
    shape = hand.rng.randint(1, 2), hand.rng.randint(6, 18)
    patches = np.random.default_rng(hand.rng.getrandbits(32)).integers(10, 250, shape, np.uint8)
    patches = np.sort(patches) if hand.rng.random() < 0.5 else patches
    return cv2.resize(patches, (width, height), interpolation=cv2.INTER_NEAREST)


def _finger(rng: random.Random, thick: int, length: int) -> tuple[np.ndarray, Ink]:
    """Pointing right, and its outline filled."""
    length = min(length, 3 * thick) + thick // 2
    shape = blank(length, thick)
    cv2.line(shape, (-thick, thick // 2 + rng.randint(-6, 6)), (length - thick // 2, thick // 2), 255, thick - 2)
    rounded = cv2.blur(shape, (thick // 2, thick // 2)) / 255
    skin = rng.uniform(60, 215) * (0.45 + 0.55 * rounded) * (0.9 + 0.15 * clouds(length, thick, 9, rng))
    finger = skin.clip(0, 255).astype(np.uint8)
    if rng.random() < 0.6:
        fill(finger, oval(length - 0.5 * thick, thick / 2, 0.36 * thick, 0.28 * thick), min(255, int(skin.max()) + 15))
    return finger, shape
