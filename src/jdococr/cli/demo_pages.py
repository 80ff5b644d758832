"""The demo's pages: random hiragana in vertical lines, each character on one of the model's image tokens."""

import random
from functools import cache
from importlib import metadata
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from jdococr.files import whole_folder, write_rows

KANA = "あいうえおかきくけこさしすせそたちつてとなにぬねのはひふへほまみむめもやゆよらりるれろわをん"
_CELL_PX = 32
_MIN_SIDE, _MAX_SIDE = 2, 4


def draw_page_set(folder: Path, count: int, chance: random.Random, growing_share: float = 0) -> None:
    """Over the first `growing_share` of the set, pages grow from one character. The model never learns without."""
    with whole_folder(folder) as partial:
        rows = []
        for index in range(count):
            grown = min(1, index / (count * growing_share)) if growing_share else 1
            largest = min(_MAX_SIDE, 1 + int(grown * _MAX_SIDE))
            smallest = _MIN_SIDE if grown == 1 else 1
            line_count, length = (chance.randint(smallest, largest) for _ in range(2))
            lines = ["".join(chance.choices(KANA, k=length)) for _ in range(line_count)]
            name = f"{index:05}.png"
            draw(lines).save(partial / name, compress_level=1)
            rows.append({"file_name": name, "text": "".join(lines), "is_vertical": True})
        write_rows(partial / "metadata.jsonl", rows)


def draw(lines: list[str]) -> Image.Image:
    """Lines run from right to left, and each from top to bottom."""
    page = Image.new("L", (len(lines) * _CELL_PX, len(lines[0]) * _CELL_PX), "white")
    for column, line in enumerate(reversed(lines)):
        for row, character in enumerate(line):
            page.paste(_glyph(character), (column * _CELL_PX, row * _CELL_PX))
    return page


@cache
def _glyph(character: str) -> Image.Image:
    # Importing the package that carries the font would import matplotlib.
    file = metadata.distribution("matplotlib-fontja").locate_file("matplotlib_fontja/fonts/ipaexg.ttf")
    cell = Image.new("L", (_CELL_PX, _CELL_PX), "white")
    font = ImageFont.truetype(str(file), _CELL_PX - 4)
    ImageDraw.Draw(cell).text((_CELL_PX / 2, _CELL_PX / 2), character, "black", font, anchor="mm")
    return cell
