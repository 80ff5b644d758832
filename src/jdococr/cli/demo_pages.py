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
# The full page has a headline and two tiers, each of this many lines of this many characters.
_TITLE, _TIER_LINES, _LINE_LENGTH = "町の図書館から", 14, 19
_PROSE = (
    "町の図書館の地下には、明治の初めから集められた新聞や雑誌が眠っている。紙は茶色に焼け、活字の角は丸くすり減り、"
    "頁をめくるたびに細かな粉が落ちる。司書たちは十年をかけて、その一枚一枚を写真に収めてきた。",
    "けれども、写真のままでは言葉を探すことができない。祖父の名が載った記事を尋ねて来た人は、三日のあいだ画面の前に座り、"
    "結局見つけられずに帰って行った。",
    "そこで今年の春から、写真を文字に直す仕事が始まった。機械はまず行を見つけ、次に文字を一つずつ読み、最後に段の順序を整える。"
    "縦書きの頁では右の行から左の行へ、上の段から下の段へと進む。自信のない頁には印が付くので、人はそこから先に確かめればよい。",
    "秋の終わり、あの人がもう一度やって来た。名前を打ち込むと、大正八年の小さな記事がすぐに現れた。川に落ちた子供を助けて、"
    "警察から表彰されたという。その人はしばらく黙って画面を眺め、それから記事の写しを二枚頼んだ。",
)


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


def full_page() -> tuple[Image.Image, str]:
    """Return a vertical page in two tiers, a little skewed, and its text."""
    lines = [f"　{text}"[n : n + _LINE_LENGTH] for text in _PROSE for n in range(0, len(text) + 1, _LINE_LENGTH)]
    pitch, tier_px = 52, (_LINE_LENGTH + 2) * _CELL_PX
    page = Image.new("L", (pitch * (_TIER_LINES + 6), 2 * tier_px + 4 * _CELL_PX), "white")
    page.paste(
        draw([_TITLE]).resize((2 * _CELL_PX, 2 * _CELL_PX * len(_TITLE))), (page.width - 3 * pitch, 3 * _CELL_PX)
    )
    for number, line in enumerate(lines):
        tier, place = divmod(number, _TIER_LINES)
        page.paste(draw([line]), (page.width - (place + 5) * pitch, 3 * _CELL_PX + tier * tier_px))
    return page.rotate(1, Image.Resampling.BICUBIC, fillcolor="white"), _TITLE + "".join(_PROSE)


@cache
def _glyph(character: str) -> Image.Image:
    cell = Image.new("L", (_CELL_PX, _CELL_PX), "white")
    font = ImageFont.truetype(bundled_font(), _CELL_PX - 4)
    # In a vertical line, a comma or a full stop stands in the top right corner of its square.
    shift = 0.55 * _CELL_PX * (character in "、。")
    ImageDraw.Draw(cell).text((_CELL_PX / 2 + shift, _CELL_PX / 2 - shift), character, "black", font, anchor="mm")
    return cell
