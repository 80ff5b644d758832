"""Charts and scenes that are drawn without a model. They have no text, because the label would not include it."""

import colorsys
from collections.abc import Callable
from itertools import pairwise

import cv2
import numpy as np
from numpy.random import Generator

from jdococr.synth.elements.page import Drawing

Colour = tuple[int, ...]
_AXIS, _GRID, _WHITE = (70, 70, 70), (215, 215, 215), (255, 255, 255)


class _Canvas:
    """An image to draw on. Its coordinates run from 0 to 1, to the right and down."""

    def __init__(self, width: int, height: int, rng: Generator) -> None:
        self.pixels = np.full((height, width, 3), 255, np.uint8)
        self.size = np.array([width - 1, height - 1])
        hue, step, saturation = rng.random(), rng.uniform(0.07, 0.3), rng.choice([0, 0.35, 0.55, 0.7])
        values = rng.permutation(np.linspace(0.45, 0.9, 6))
        self.colours = [_hsv(hue + step * index, saturation, value) for index, value in enumerate(values)]

    def fill(self, points: object, colour: Colour) -> None:
        cv2.fillPoly(self.pixels, [self._fixed_point(points)], colour, cv2.LINE_AA, shift=4)

    def stroke(self, points: object, colour: Colour, width: int = 1, closed: bool = False) -> None:
        cv2.polylines(self.pixels, [self._fixed_point(points)], closed, colour, width, cv2.LINE_AA, shift=4)

    def box(self, x0: float, y0: float, x1: float, y1: float, colour: Colour) -> None:
        first, last = (np.array([[x0, y0], [x1, y1]]) * self.size).round().astype(int).tolist()
        cv2.rectangle(self.pixels, first, last, colour, cv2.FILLED)

    def arc(self, x: float, y: float, radius: float, start: float = 0, end: float = 1) -> np.ndarray:
        """Return points on a true circle, on any shape of canvas. Angles are in turns, clockwise from the top."""
        angles = np.linspace(start, end, 48) * 2 * np.pi
        return np.stack([np.sin(angles), -np.cos(angles)], 1) * radius * self.size.min() / self.size + (x, y)

    def axes(self, rng: Generator) -> None:
        for y in np.linspace(0.08, 0.9, rng.integers(4, 8))[:-1]:
            self.stroke([(0.08, y), (0.96, y)], _GRID)
        self.stroke([(0.08, 0.05), (0.08, 0.9), (0.96, 0.9)], _AXIS)

    def sky(self, top: Colour, bottom: Colour) -> None:
        self.pixels[:] = np.linspace(top, bottom, len(self.pixels))[:, None]

    def _fixed_point(self, points: object) -> np.ndarray:
        return (np.asarray(points) * self.size * 16).round().astype(np.int32)


def _hsv(hue: float, saturation: float, value: float) -> Colour:
    return tuple(round(255 * part) for part in reversed(colorsys.hsv_to_rgb(hue % 1, saturation, value)))


def _terrain(rng: Generator, width: int, height: int, octaves: int = 5) -> np.ndarray:
    layers = (rng.standard_normal((2 + 2**n, 2 + 2**n)).astype(np.float32) * 0.55**n for n in range(1, octaves + 1))
    return np.sum([cv2.resize(layer, (width, height), interpolation=cv2.INTER_CUBIC) for layer in layers], axis=0)


def _bars(canvas: _Canvas, rng: Generator) -> None:
    canvas.axes(rng)
    groups, series, stacked = int(rng.integers(3, 10)), int(rng.integers(1, 4)), rng.random() < 0.4
    pitch = 0.84 / groups
    for group in range(groups):
        x, y = 0.12 + group * pitch, 0.895
        for colour in canvas.colours[:series]:
            width, height = 0.7 * pitch, rng.uniform(0.15, 0.8)
            width, height = (width, height / series) if stacked else (width / series, height)
            canvas.box(x, y - height, x + width, y, colour)
            x, y = (x, y - height) if stacked else (x + width, y)


def _lines(canvas: _Canvas, rng: Generator) -> None:
    canvas.axes(rng)
    xs = np.linspace(0.12, 0.93, rng.integers(6, 24))
    for colour in canvas.colours[: rng.integers(1, 5)]:
        walk = rng.standard_normal(len(xs)).cumsum()
        top = rng.uniform(0.1, 0.5)
        points = np.stack([xs, top + (walk - walk.min()) / np.ptp(walk) * rng.uniform(0.2, 0.85 - top)], 1)
        canvas.stroke(points, colour, 2)
        for x, y in points if len(xs) < 14 else ():
            canvas.fill(canvas.arc(x, y, 0.016), colour)


def _pie(canvas: _Canvas, rng: Generator) -> None:
    shares = np.sort(rng.dirichlet([2] * int(rng.integers(3, 7))))[::-1]
    for (start, end), colour in zip(pairwise([0, *shares.cumsum()]), canvas.colours, strict=False):
        wedge = [(0.5, 0.5), *canvas.arc(0.5, 0.5, 0.46, start, end)]
        canvas.fill(wedge, colour)
        canvas.stroke(wedge, _WHITE, 1, closed=True)
    if rng.random() < 0.4:
        canvas.fill(canvas.arc(0.5, 0.5, 0.22), _WHITE)


def _scatter(canvas: _Canvas, rng: Generator) -> None:
    canvas.axes(rng)
    for colour in canvas.colours[: rng.integers(1, 4)]:
        xs = rng.uniform(0.12, 0.93, rng.integers(15, 50))
        ys = rng.uniform(0.35, 0.6) + rng.uniform(-0.7, 0.7) * (xs - 0.5) + rng.normal(0, 0.07, len(xs))
        for x, y in zip(xs, ys.clip(0.07, 0.87), strict=True):
            canvas.fill(canvas.arc(x, y, 0.013), colour)


def _diagram(canvas: _Canvas, rng: Generator) -> None:
    axis_order = 1 if canvas.size[0] > canvas.size[1] else -1
    layers = [
        [(x, y)[::axis_order] for y in np.linspace(0, 1, rng.integers(1, 4) + 2)[1:-1]]
        for x in np.linspace(0.12, 0.88, rng.integers(3, 5))
    ]
    for layer, next_layer in pairwise(layers):
        for index in range(max(len(layer), len(next_layer))):
            canvas.stroke([layer[index % len(layer)], next_layer[index % len(next_layer)]], _AXIS, 2)
    for layer, colour in zip(layers, canvas.colours, strict=False):
        round_nodes = rng.random() < 0.4
        for x, y in layer:
            corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * 0.08 + (x, y)
            outline = canvas.arc(x, y, 0.1) if round_nodes else corners
            canvas.fill(outline, colour)
            canvas.stroke(outline, _AXIS, 1, closed=True)


def _map(canvas: _Canvas, rng: Generator) -> None:
    heights = _terrain(rng, *(canvas.size + 1).tolist())
    levels = np.digitize(heights, np.quantile(heights[::4, ::4], [rng.uniform(0.15, 0.45), 0.6, 0.8, 0.93]))
    land = [_hsv(0.3 - 0.07 * level, rng.uniform(0.2, 0.35), 0.92 - 0.06 * level) for level in range(4)]
    canvas.pixels[:] = np.array([_hsv(0.56, 0.3, 0.95), *land], np.uint8)[levels]
    coasts, _ = cv2.findContours((levels > 0).astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(canvas.pixels, coasts, -1, _AXIS, 1, cv2.LINE_AA)
    towns = np.argwhere(levels > 0)[:, ::-1]
    route = sorted((rng.choice(towns, 4) / canvas.size).tolist())
    canvas.stroke(route, _hsv(0, 0.7, 0.7), 1)
    for x, y in route:
        canvas.fill(canvas.arc(x, y, 0.018), _hsv(0, 0.7, 0.7))


def _landscape(canvas: _Canvas, rng: Generator) -> None:
    hue = rng.choice([0.05, 0.58, 0.62])
    canvas.sky(_hsv(hue, 0.55, 0.85), _hsv(0.11, 0.2, 1))
    canvas.fill(canvas.arc(rng.uniform(0.1, 0.9), rng.uniform(0.12, 0.3), 0.07), _hsv(0.13, 0.2, 1))
    xs = np.linspace(0, 1, 120)
    for depth in np.linspace(0, 1, rng.integers(3, 6)):
        ridge = 0.42 + 0.42 * depth + 0.13 * (1.2 - depth) * _terrain(rng, len(xs), 1)[0]
        colour = _hsv(0.58 - 0.28 * depth, 0.2 + 0.4 * depth, 0.75 - 0.48 * depth)
        canvas.fill([(0, 1), *zip(xs, ridge, strict=True), (1, 1)], colour)
    grain = rng.integers(0, 12, canvas.pixels.shape[:2], np.uint8)
    canvas.pixels = cv2.subtract(canvas.pixels, cv2.cvtColor(grain, cv2.COLOR_GRAY2BGR))


def _town(canvas: _Canvas, rng: Generator) -> None:
    night = rng.random() < 0.35
    canvas.sky(_hsv(0.62, 0.55, 0.3 if night else 0.9), _hsv(0.08, 0.25, 0.6 if night else 1))
    window = _hsv(0.13, 0.5, 1) if night else _hsv(0.55, 0.2, 0.9)
    for tallest, value in ((0.2, 0.65), (0.45, 0.42)):
        x = -0.02
        while x < 1:
            width, top = rng.uniform(0.08, 0.2), rng.uniform(tallest, 0.75)
            canvas.box(x, top, x + width, 1, _hsv(rng.random(), 0.12, value * rng.uniform(0.7, 1.1) / (1 + night)))
            for y in np.arange(top + 0.04, 0.9, 0.07):
                for left in np.arange(x + 0.018, x + width - 0.028, 0.036):
                    if rng.random() < 0.75:
                        canvas.box(left, y, left + 0.016, y + 0.03, window)
            x += width + rng.uniform(0, 0.03)
    canvas.box(0, 0.94, 1, 1, _AXIS)


KINDS: dict[str, Callable[[_Canvas, Generator], None]] = {
    "bars": _bars,
    "lines": _lines,
    "pie": _pie,
    "scatter": _scatter,
    "diagram": _diagram,
    "map": _map,
    "landscape": _landscape,
    "town": _town,
}


def draw(drawing: Drawing, width: int, height: int) -> np.ndarray:
    """Return the drawing as a BGR image."""
    rng = np.random.default_rng(drawing.seed)
    canvas = _Canvas(width, height, rng)
    KINDS[drawing.kind](canvas, rng)
    return canvas.pixels
