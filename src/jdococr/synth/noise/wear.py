"""The paper's Augraphy recipe, with effects on the ink, on the paper and on the finished page.

Augraphy's own pipeline writes a copy of every page into the working folder, so the effects are called directly.
Effects that do not depend on the print run on a small blank image, which is then tiled or enlarged.
"""

import random
from typing import Any

import cv2
import numpy as np

from jdococr.internals.augraphy import DirtyRollers, LightingGradient, PatternGenerator, VoronoiTessellation, augraphy
from jdococr.synth.layout.boxes import Boxes
from jdococr.synth.noise.scan import apply_light

_TILE_PX = 384
_SHADOW_SCALE, _STAIN_SCALE = 4, 3
# At this depth, both folds together move a character by less than the narrowest margin.
_MAX_FOLD_PX = 12


def add_ink_effects(pixels: np.ndarray, vertical: bool, rng: random.Random) -> np.ndarray:
    """Apply the effects that depend on the print. An ablation's mask comes after them, so it cannot change them."""
    if rng.random() < 1 / 3:
        pixels = _apply(augraphy.InkBleed((0.2, 0.4), severity=(0.2, 0.4)), pixels, rng)
    if rng.random() < 1 / 3:
        pixels = _apply(augraphy.InkMottling((0.1, 0.2)), pixels, rng)
    if (roll := rng.random()) < 0.25:
        # Markup looks for horizontal lines. Its underline becomes the line to the right of vertical text.
        horizontal = cv2.rotate(pixels, cv2.ROTATE_90_CLOCKWISE) if vertical else pixels
        horizontal = _apply(augraphy.Markup(), horizontal, rng)
        pixels = cv2.rotate(horizontal, cv2.ROTATE_90_COUNTERCLOCKWISE) if vertical else horizontal
    elif roll < 0.5:
        # By default Scribbles also downloads fonts, and writes words that are not in the label.
        pixels = _apply(augraphy.Scribbles("lines"), pixels, rng)
    return pixels


def add_paper_effects(pixels: np.ndarray, boxes: Boxes, rng: random.Random) -> tuple[np.ndarray, Boxes]:
    pixels = cv2.multiply(pixels, _tile(_paper(pixels.shape, rng), pixels), scale=1 / 255)
    if rng.random() < 1 / 6:
        pixels = apply_light(pixels, _apply(augraphy.Stains(), _white(pixels, _STAIN_SCALE), rng))
    if rng.random() < 1 / 3:
        pixels = _apply(rng.choice([augraphy.DirtyDrum, DirtyRollers])(), pixels, rng)
    if rng.random() < 0.9:
        grain = _apply(augraphy.SubtleNoise(), np.full((_TILE_PX, _TILE_PX, 3), 128, np.uint8), rng)
        pixels = cv2.addWeighted(pixels, 1, _tile(grain, pixels), 1, -128)
    if (roll := rng.random()) < 1 / 3:
        blur = (101 // _SHADOW_SCALE, 301 // _SHADOW_SCALE)
        # Two shadows at Augraphy's full opacity leave text that no one could read.
        shadow = augraphy.ShadowCast(shadow_opacity_range=(0.2, 0.7), shadow_blur_kernel_range=blur)
        pixels = apply_light(pixels, _apply(shadow, _white(pixels, _SHADOW_SCALE), rng))
    elif roll < 2 / 3:
        pixels = _apply(LightingGradient(), pixels, rng)
    return fold(pixels, boxes, rng) if rng.random() < 1 / 3 else (pixels, boxes)


def fold(pixels: np.ndarray, boxes: Boxes, rng: random.Random) -> tuple[np.ndarray, Boxes]:
    depth = min(0.02, _MAX_FOLD_PX / len(pixels))
    folding = augraphy.Folding(gradient_height=(depth / 2, depth))

    def move(points: np.ndarray) -> np.ndarray:
        nonlocal pixels
        pixels, _, moved, _ = _apply(folding, pixels, rng, keypoints={"corners": points.tolist()})
        return np.array(moved["corners"])

    boxes = boxes.warped(move)
    return pixels, boxes


def _paper(page_shape: tuple[int, ...], rng: random.Random) -> np.ndarray:
    paper = np.full((_TILE_PX, _TILE_PX, 3), 255, np.uint8)
    if rng.random() < 2 / 3:
        paper = _apply(augraphy.ColorPaper((28, 45), (10, 40)), paper, rng)
    if rng.random() < 0.5:
        patterns = (
            augraphy.DelaunayTessellation(noise_type="none"),
            PatternGenerator(_TILE_PX, _TILE_PX),
            VoronoiTessellation(noise_type="none"),
        )
        # The tessellations leave a seam along two edges.
        paper = _apply(rng.choice(patterns), paper, rng)[:-2, :-2]
    if rng.random() < 0.8:
        # The ranges are scaled so that the blotches are as large as they would be on the whole page.
        heights, widths = ([max(2, n * _TILE_PX // side) for n in (100, 500)] for side in page_shape[:2])
        paper = _apply(augraphy.NoiseTexturize(texture_width_range=widths, texture_height_range=heights), paper, rng)
        paper = _apply(augraphy.BrightnessTexturize(), paper, rng)
    return paper


def _apply(effect: Any, pixels: np.ndarray, rng: random.Random, **options: Any) -> Any:
    """Run one effect, after seeding the global random generators that Augraphy uses."""
    seed = rng.getrandbits(31)
    random.seed(seed)
    np.random.seed(seed)
    cv2.setRNGSeed(seed)
    return effect(pixels, force=True, **options)


def _white(page: np.ndarray, scale: int) -> np.ndarray:
    return np.full((page.shape[0] // scale, page.shape[1] // scale, 3), 255, np.uint8)


def _tile(tile: np.ndarray, page: np.ndarray) -> np.ndarray:
    """Repeat `tile` to the size of `page`. Every second copy is mirrored, so there are no seams."""
    height, width = page.shape[:2]
    tile = tile[:height, :width]
    return cv2.copyMakeBorder(tile, 0, height - tile.shape[0], 0, width - tile.shape[1], cv2.BORDER_REFLECT)
