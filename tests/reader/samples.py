"""Pages drawn with Pillow in the bundled font. They share no code with the reader's training data."""

from functools import cache

from PIL import Image, ImageDraw, ImageFont
from rapidfuzz.distance import Levenshtein

from jdococr.metrics.text import normalise
from jdococr.reader.page import read_page
from jdococr.reader.text import page_text
from jdococr.runtime.bundled import bundled_font

PROSE = (
    "港の朝は早く漁船が沖から戻る頃には市場の屋根に海鳥が並んで競りの声を待ち構えている"
    "仲買人は魚の目と鱗の色を確かめながら指で値段を示し帳場の娘がそれを素早く書き留める"
    "昼を過ぎると通りは急に静かになり坂の上の寺から鐘の音だけが町全体に響いてくるのだ"
    "夕方には子供たちが堤防に集まり西の空が赤く染まるまで釣り糸を垂れて遊び続けていた"
)
OLD_PROSE = "學校の敎師は國會の圖書館に於て舊き醫學の雜誌を讀み其の實驗の樣子を寫して歸り來れり" * 2
EM = 30


@cache
def _font(size):
    return ImageFont.truetype(bundled_font(), size)


def blank(width=700, height=900):
    return Image.new("L", (width, height), 255)


def column(page, text, x, y, size=EM, fill=0):
    for number, character in enumerate(text):
        ImageDraw.Draw(page).text((x, y + size * (number + 0.5)), character, fill, _font(size), "mm")


def row(page, text, x, y, size=EM, fill=0):
    ImageDraw.Draw(page).text((x, y), text, fill, _font(size), "lm")


def lines_of(text, length):
    return [text[start : start + length] for start in range(0, len(text), length)]


def vertical(text=PROSE, length=21, page=None, right=600, top=120):
    page = page or blank()
    for number, line in enumerate(lines_of(text, length)):
        column(page, line, right - 56 * number, top)
    return page


def horizontal(text=PROSE):
    page = blank()
    for number, line in enumerate(lines_of(text, 19)):
        row(page, line, 60, 120 + 52 * number)
    return page


def text_of(page):
    return page_text(read_page(page).layout)


def errors(text, truth):
    return Levenshtein.distance(normalise(text), normalise(truth))
