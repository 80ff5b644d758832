"""Scans with figures at known places."""

import random

import numpy as np
import skimage.data
from PIL import Image, ImageDraw, ImageFont

from jdococr.runtime.bundled import bundled_font
from jdococr.synth.elements.drawings import draw
from jdococr.synth.elements.page import Drawing
from tests.synth.samples import SENTENCES

PHOTO, CHART = (150, 200, 750, 620), (180, 700, 720, 1080)


def scan(photo=None, chart=None, scale=1):
    """A page of text, with one of scikit-image's photographs and a chart of this seed where they are named."""
    page, rng = Image.new("RGB", (900, 1280), (238, 230, 212)), random.Random(f"{photo}{chart}")
    pen, font = ImageDraw.Draw(page), ImageFont.truetype(bundled_font(), 18)
    boxes = [PHOTO] * bool(photo) + [CHART] * bool(chart)
    for y in range(100, 1180, 30):
        if not any(box[1] - 45 < y < box[3] + 25 for box in boxes):
            pen.text((90, y), "".join(rng.sample(SENTENCES, 2))[:40], "black", font)
    if photo:
        page.paste(Image.fromarray(getattr(skimage.data, photo)()).resize((600, 420)), PHOTO)
    if chart:
        page.paste(Image.fromarray(draw(Drawing("bars", chart), 540, 380)), CHART)
    return page.resize((round(900 * scale), round(1280 * scale)))


def overlap(box, other):
    shared = np.prod((np.minimum(box[2:], other[2:]) - np.maximum(box[:2], other[:2])).clip(0))
    return shared / (sum((x1 - x0) * (y1 - y0) for x0, y0, x1, y1 in (box, other)) - shared)
