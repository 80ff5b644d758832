"""Pages with margins and gaps to trim."""

import random

from PIL import Image, ImageDraw, ImageFont

from jdococr.runtime.bundled import bundled_font
from tests.samples import write_jsonl

TEXT = "吾輩は猫である名前はまだ無いどこで生れたかとんと見当がつかぬ何でも薄暗いじめじめした所で泣いていた"


def write(page, text, left, top, px=20, ink="black", vertical=False):
    """Draw each character in its own em box, and return the boxes."""
    font, boxes = ImageFont.truetype(bundled_font(), px), []
    for index, character in enumerate(text):
        x, y = (left, top + index * px) if vertical else (left + index * px, top)
        ImageDraw.Draw(page).text((x, y), character, ink, font)
        boxes.append((x, y, x + px, y + px))
    return boxes


def sample_page(size=(700, 1000), lines=5, length=12, paper="white", ink="black"):
    """Return a page with a few lines in the upper left and a page number at the bottom."""
    page = Image.new("RGB", size, paper)
    for line in range(lines):
        write(page, TEXT[line : line + length], 80, 90 + 40 * line, ink=ink)
    write(page, "7", 150, size[1] - 60, ink=ink)
    return page


def sample_set(folder, count=12):
    rng = random.Random(0)
    write_jsonl(folder / "metadata.jsonl", [{"file_name": f"p{n}.png", "text": TEXT[n : n + 5]} for n in range(count)])
    for n in range(count):
        sample_page((rng.randrange(300, 340), rng.randrange(400, 440)), rng.randint(1, 4), 6).save(folder / f"p{n}.png")
    return folder
