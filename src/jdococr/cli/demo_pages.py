"""The demo's pages: random hiragana in vertical lines, each character on one of the model's image tokens.

Only the drawing is the demo's own, so that it needs no browser. The pages are labelled and stored as `synth`'s are.
"""

import io
import random
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from jdococr.runtime.bundled import bundled_font
from jdococr.runtime.corrections import OutputFiles
from jdococr.synth.elements.page import Elements
from jdococr.synth.output.store import EncodedPage, SynthStore
from jdococr.synth.plan import CLEAN, PagePlan
from jdococr.synth.texts.text import Text

KANA = "あいうえおかきくけこさしすせそたちつてとなにぬねのはひふへほまみむめもやゆよらりるれろわをん"
_CELL_PX = 32
_MIN_SIDE, _MAX_SIDE = 2, 4


def draw_page_set(folder: Path, train_pages: int, test_pages: int, seed: int) -> None:
    store = SynthStore(OutputFiles(folder))
    earlier = store.earlier()
    pages = [("train", lines) for lines in _texts(train_pages, random.Random(f"train {seed}"), growing_share=0.5)]
    pages += [("test", lines) for lines in _texts(test_pages, random.Random(f"test {seed}"), growing_share=0)]
    for index, (split, lines) in enumerate(pages):
        if (key := str(index)) not in earlier:
            text, file = Text(key, ("".join(lines),)), io.BytesIO()
            draw(lines).save(file, "PNG", compress_level=1)
            plan = PagePlan(seed, index, text, key, split, vertical=True, columns=1, titled=False, noise=CLEAN)
            store.add(plan, EncodedPage(file.getvalue(), "png", Elements(None, text.paragraphs).label()))
    store.publish()


def _texts(count: int, rng: random.Random, growing_share: float) -> Iterator[list[str]]:
    """Over the first `growing_share` of the set, pages grow from one character. Without that the model never learns."""
    for index in range(count):
        grown = min(1, index / (count * growing_share)) if growing_share else 1
        largest = min(_MAX_SIDE, 1 + int(grown * _MAX_SIDE))
        smallest = _MIN_SIDE if grown == 1 else 1
        line_count, length = (rng.randint(smallest, largest) for _ in range(2))
        yield ["".join(rng.choices(KANA, k=length)) for _ in range(line_count)]


def draw(lines: list[str]) -> Image.Image:
    """Lines run from right to left, and each from top to bottom."""
    page = Image.new("L", (len(lines) * _CELL_PX, len(lines[0]) * _CELL_PX), "white")
    for column, line in enumerate(reversed(lines)):
        for row, character in enumerate(line):
            page.paste(_glyph(character), (column * _CELL_PX, row * _CELL_PX))
    return page


@cache
def _glyph(character: str) -> Image.Image:
    cell = Image.new("L", (_CELL_PX, _CELL_PX), "white")
    font = ImageFont.truetype(bundled_font(), _CELL_PX - 4)
    ImageDraw.Draw(cell).text((_CELL_PX / 2, _CELL_PX / 2), character, "black", font, anchor="mm")
    return cell
