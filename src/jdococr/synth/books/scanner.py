"""A book under a library's camera: aged paper, the desk round it, a ruler and a finger, or harsh microfilm."""

import random
from dataclasses import replace

import cv2
import numpy as np

from jdococr.pages.figures import ARTIFACT, Mark
from jdococr.synth.books.ink import Ink, blank, clouds, faded, fill, frame, oval, overlap, ring, stamp, stroke
from jdococr.synth.books.leaf import Leaf
from jdococr.synth.books.lettering import Hand, annotate
from jdococr.synth.books.stock import Stock
from jdococr.synth.layout.boxes import bounds_of, corners_of

_WITHOUT_FIGURES = 0.22


def scanned_book(stock: Stock, chance: random.Random) -> tuple[np.ndarray, list[Mark]]:
    """A page or a spread in grey. Areas marked as artifacts are not figures."""
    script = chance.choices(["latin", "vertical", "horizontal"], [4.5, 4.5, 1])[0]
    spread = chance.random() < (0.55 if script == "vertical" else 0.2)
    height = chance.randint(640, 800) if spread else chance.randint(780, 980)
    width = int(height * chance.uniform(0.6, 0.78))
    em = height / (chance.uniform(34, 95) if script == "latin" else chance.uniform(24, 85))
    leading = chance.uniform(0.95, 1.5) if script == "latin" else chance.uniform(1.1, 2)
    hand = Hand(stock, chance, stock.face(script != "latin", chance), script, em, leading)
    figures = 0 if chance.random() < _WITHOUT_FIGURES else chance.choice([0.45, 0.6, 0.85])
    leaves = [Leaf(hand, width, height, figures) for _ in range(1 + spread)]
    marks = [_moved(mark, number * width, 0) for number, leaf in enumerate(leaves) for mark in leaf.marks]
    pixels = _on_paper(_pressed(np.hstack([leaf.ink for leaf in leaves]), hand), spread, hand, marks)
    if chance.random() < 0.65:
        pixels, marks = _on_desk(pixels, marks, hand.level(), spread)
    return _photographed(pixels, marks, chance)


def _moved(mark: Mark, x: float, y: float) -> Mark:
    x0, y0, x1, y1 = mark.bbox
    return replace(mark, bbox=(x0 + x, y0 + y, x1 + x, y1 + y))


def _pressed(ink: Ink, hand: Hand) -> Ink:
    """Woodblocks and brushes waver, old type spreads, and the other side shows through."""
    chance, (height, width) = hand.chance, ink.shape
    if chance.random() < 0.45:
        sway, cells = chance.uniform(1, 5.5 if hand.vertical else 2.5), int(width / chance.uniform(7, 22))
        xs = np.arange(width, dtype=np.float32) + (clouds(width, height, cells, chance) - 0.5) * sway
        ys = np.arange(height, dtype=np.float32)[:, None] + (clouds(width, height, cells, chance) - 0.5) * sway
        ink = cv2.remap(ink, xs, ys, cv2.INTER_LINEAR)
    if chance.random() < 0.3:
        ink = cv2.addWeighted(ink, 0.4, cv2.dilate(ink, np.ones((2, 2), np.uint8)), 0.7, 0)
    if chance.random() < 0.4:
        ink = faded(ink, clouds(width, height, chance.choice([4, 12, 60]), chance) * 0.5 + chance.uniform(0.45, 0.8))
    if chance.random() < 0.45:
        back = Leaf(hand, width, height, 0.3).ink if chance.random() < 0.3 else np.roll(ink, chance.randint(5, 60), 0)
        back = cv2.blur(np.ascontiguousarray(back[:, ::-1]), (chance.randint(2, 5),) * 2)
        ink = np.maximum(ink, cv2.convertScaleAbs(back, alpha=chance.uniform(0.04, 0.2)))
    return ink


def _on_paper(ink: Ink, spread: bool, hand: Hand, marks: list[Mark]) -> np.ndarray:
    chance, (height, width) = hand.chance, ink.shape
    if chance.random() < 0.15:
        return 255 - ink
    for _ in range(chance.choice([0, 0, 0, 1, 3, 8])):  # wormholes, tears, and readers' pens
        start = np.array([chance.uniform(0, width), chance.uniform(0, height)])
        path = np.cumsum([(chance.gauss(0, 3), chance.gauss(0, 3)) for _ in range(chance.randint(3, 25))], 0)
        stroke(ink, start + path * chance.uniform(0.5, 2), chance.randint(1, 4), tone=chance.randint(70, 255))
    for _ in range(chance.choice([0, 0, 10, 80])):
        fill(ink, ring((chance.uniform(0, width), chance.uniform(0, height)), chance.uniform(0.5, 3), 6), 150)
    if chance.random() < 0.1:
        annotate(ink, replace(hand, face=hand.stock.face(hand.script != "latin", chance), em=hand.em * 2.2), 2)
    small = width // 4, height // 4
    paper = chance.uniform(150, 250) * (1 - chance.uniform(0, 0.14) * clouds(*small, chance.randint(2, 9), chance))
    if chance.random() < 0.3:  # damp
        damp = clouds(*small, chance.randint(3, 9), chance) + 0.2 * clouds(*small, 25, chance)
        paper *= 1 - chance.uniform(0.05, 0.25) * ((damp - chance.uniform(0.75, 1)) * 12).clip(0, 1)
    gutter = 0.5 if spread else chance.choice([0, 1])
    shade = np.exp(-abs(np.linspace(0, 1, small[0]) - gutter) / chance.uniform(0.004, 0.05))
    paper = cv2.resize((paper * (1 - chance.uniform(0, 0.7) * shade)).clip(0, 255).astype(np.uint8), (width, height))
    if chance.random() < 0.1:
        x, y = chance.uniform(0, 0.8) * width, chance.choice([0, 0.93]) * height
        marks.append(Mark((x, y, x + 0.2 * width, y + 0.07 * height), ARTIFACT))
    return cv2.multiply(paper, 255 - cv2.convertScaleAbs(ink, alpha=chance.uniform(0.6, 1)), scale=1 / 255)


def _on_desk(page: np.ndarray, marks: list[Mark], hand: Hand, spread: bool) -> tuple[np.ndarray, list[Mark]]:
    chance, (height, width) = hand.chance, page.shape
    most = chance.choice([0.03, 0.08, 0.16, 0.16, 0.16 if spread else 0.5])
    left, right, top, bottom = (int(side * chance.uniform(0.005, most)) for side in (width, width, height, height))
    measured = chance.random() < (0.6 if spread else 0.15)
    bottom += int(height * chance.uniform(0.08, 0.16)) * measured
    ground = chance.choice([chance.randint(0, 50), chance.randint(110, 200), chance.randint(200, 255), 255])
    desk = np.full((top + height + bottom, left + width + right), ground, np.uint8)
    if spread and chance.random() < 0.5:
        desk[:, left + width // 2 - 8 : left + width // 2 + chance.randint(4, 20)] = chance.randint(0, 40)
    if chance.random() < 0.6:  # the cover, and the edges of the other leaves
        reach, x, y = chance.randint(3, 26), left + chance.randint(-8, 8), top + chance.randint(-4, 8)
        cover = overlap(desk, blank(width + 2 * reach, height + reach), x - reach, y - reach / 2)[0]
        cover[:] = chance.choice([0, chance.randint(0, 200)])
        if chance.random() < 0.5:
            cover[3:-3, 3:-3] = clouds(max(2, cover.shape[1] - 6), 2, width // 2, chance)[0].clip(0, 1) * 110 + 110
    desk[top : top + height, left : left + width] = page
    marks = [_moved(mark, left, top) for mark in marks]

    def lay(thing: np.ndarray, x: float, y: float, shape: Ink | None = None) -> None:
        under, shown = overlap(desk, thing, x, y)
        np.copyto(under, shown, where=True if shape is None else overlap(desk, shape, x, y)[1] > 128)
        marks.append(Mark((max(0, x), max(0, y), max(0, x) + under.shape[1], max(0, y) + len(under)), ARTIFACT))

    if measured:
        thick = int(height * chance.uniform(0.035, 0.07))
        y = top + height + chance.uniform(8, max(9, bottom - 2 * thick))
        lay(_ruler(hand, int(desk.shape[1] * chance.choice([1, 1, 0.6, 0.3])), thick), 0, y)
        for _ in range(chance.randint(0, 2)):
            slip = chance.choice([_slip, _slip, _colour_chart])(hand, int(width * chance.uniform(0.1, 0.5)), thick)
            lay(slip, chance.uniform(0, width * 0.8), y + thick)
    if chance.random() < 0.05:
        lay(np.rot90(_ruler(hand, height, chance.randint(25, 45))), chance.choice([0, desk.shape[1] - 30]), top)
    if chance.random() < 0.08:  # a shelf mark
        slip = _slip(hand, chance.randint(45, 90), chance.randint(45, 80))
        lay(slip, left + chance.choice([6, width - 96]), top + chance.choice([6, height - 86]))
    for _ in range(chance.choice([0, 0, 0, 0, 0, 0, 1, 2])):
        finger, shape = _finger(chance, int(height * chance.uniform(0.04, 0.08)), left + right + 40)
        if chance.random() < 0.5:
            lay(finger, 0, top + chance.uniform(0.1, 0.85) * height, shape)
        else:
            x = desk.shape[1] - finger.shape[1]
            lay(finger[:, ::-1], x, top + chance.uniform(0.1, 0.85) * height, shape[:, ::-1])
    return desk, marks


def _ruler(hand: Hand, length: int, thick: int) -> np.ndarray:
    chance, ink = hand.chance, blank(length, thick)
    step, upright, both = chance.uniform(2.2, 5), chance.random() < 0.5, chance.random() < 0.5
    for number, x in enumerate(np.arange(2, length, step)):
        reach = thick * (0.16 + 0.08 * (number % 5 == 0) + 0.1 * (number % 10 == 0))
        ink[: int(reach), int(x)] = 255
        ink[-int(reach) :, int(x)] = 255 * both
        if number % 10 == 0:
            figure = hand.line(thick * 0.5, thick * 0.42 / hand.em, "digits")
            stamp(ink, figure if upright else np.rot90(figure), x - thick * 0.25, thick * 0.28)
    shown = cv2.convertScaleAbs(255 - ink, alpha=chance.uniform(0.7, 1))
    return 255 - shown if chance.random() < 0.15 else shown


def _slip(hand: Hand, width: int, height: int) -> np.ndarray:
    ink, rows = blank(width, height), 1 if width > 2 * height else 3
    for y in np.arange(rows) * height / rows:
        stamp(ink, hand.line(width * 0.8, height / rows * 0.5 / hand.em), width * 0.1, y + height / rows * 0.12)
        stroke(ink, [(0, y), (width, y)])
    if rows > 1:
        frame(ink, 2, 2)
    return cv2.convertScaleAbs(255 - ink, alpha=hand.chance.uniform(0.75, 1))


def _colour_chart(hand: Hand, width: int, height: int) -> np.ndarray:
    shape = hand.chance.randint(1, 2), hand.chance.randint(6, 18)
    patches = np.random.default_rng(hand.chance.getrandbits(32)).integers(10, 250, shape, np.uint8)
    patches = np.sort(patches) if hand.chance.random() < 0.5 else patches
    return cv2.resize(patches, (width, height), interpolation=cv2.INTER_NEAREST)


def _finger(chance: random.Random, thick: int, length: int) -> tuple[np.ndarray, Ink]:
    """Pointing right, and its outline filled."""
    length = min(length, 3 * thick) + thick // 2
    shape = blank(length, thick)
    cv2.line(shape, (-thick, thick // 2 + chance.randint(-6, 6)), (length - thick // 2, thick // 2), 255, thick - 2)
    rounded = cv2.blur(shape, (thick // 2, thick // 2)) / 255
    skin = chance.uniform(60, 215) * (0.45 + 0.55 * rounded) * (0.9 + 0.15 * clouds(length, thick, 9, chance))
    finger = skin.clip(0, 255).astype(np.uint8)
    if chance.random() < 0.6:
        fill(finger, oval(length - 0.5 * thick, thick / 2, 0.36 * thick, 0.28 * thick), min(255, int(skin.max()) + 15))
    return finger, shape


def _photographed(pixels: np.ndarray, marks: list[Mark], chance: random.Random) -> tuple[np.ndarray, list[Mark]]:
    height, width = pixels.shape
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), chance.gauss(0, 0.7), 1)
    pixels = cv2.warpAffine(pixels, turn, (width, height), borderMode=cv2.BORDER_REPLICATE)
    if marks:
        corners = cv2.transform(corners_of(np.array([mark.bbox for mark in marks], np.float32)), turn)
        boxes = bounds_of(corners).clip(0, [width, height] * 2).round(1).tolist()
        marks = [replace(mark, bbox=tuple(box)) for mark, box in zip(marks, boxes, strict=True)]
    if chance.random() < 0.22:  # microfilm
        paper = float(np.median(pixels[height // 4 : -height // 4 : 4, width // 4 : -width // 4 : 4]))
        level = max(paper, float(np.percentile(pixels[::4, ::4], 60))) * chance.uniform(0.74, 0.86)
        pixels = cv2.LUT(pixels, ((np.arange(256) - level) * 9 + 128).clip(0, 255).astype(np.uint8))
    shown = [mark for mark in marks if _shows(pixels, mark)]
    return pixels, shown


def _shows(pixels: np.ndarray, mark: Mark) -> bool:
    """Microfilm loses a faint figure altogether."""
    x0, y0, x1, y1 = map(int, mark.bbox)
    return min(x1 - x0, y1 - y0) >= 6 and (mark.kind == ARTIFACT or float(pixels[y0:y1, x0:x1].std()) > 5)
