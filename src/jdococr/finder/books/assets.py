"""The assets that books are made from: lines of text in many typefaces, clip art, and a few photographs."""

import random
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image, ImageDraw, ImageFont

from jdococr.finder.books.ink import Ink, blank, resize, trim
from jdococr.fonts.font import Font
from jdococr.fonts.jis import jis_characters
from jdococr.runtime.bundled import bundled_font

# A line is rendered once at this font size in pixels, and then cropped and scaled. Its image is 1.5 ems high.
EM = 32
_LINES_PER_FACE, _LINE_CHARACTERS = 10, 90
_KANA = "のにはをたてといしるかなもでがすらりれこうくっんまあさきつけよみアイルンストー、。"
_KANJI = jis_characters(range(0xB0, 0xCF))
_LETTERS = "eeeeeeaaaattttiiioooonnnssssrrrllduuuchmpfgbvqyx"
_SIGNS = "xyzabcnkABC0123456789+++−−==()[]∑∫√αβπθ∂∞≦"
# scikit-image ships these photographs, which are all CC0 or in the public domain.
_PHOTOGRAPHS = (
    *("astronaut", "camera", "chelsea", "coffee", "rocket", "coins", "brick", "grass", "gravel"),
    *("hubble_deep_field", "immunohistochemistry", "retina"),
)
_CLIP_PX, _MAX_CLIP_PIXELS = 400, 4_000_000


class Assets:
    def __init__(self, fonts: Sequence[Path], pictures: Sequence[Path]) -> None:
        faces = [Font(path.stem, path) for path in (bundled_font(), *fonts)]
        self.japanese = [face.path for face in faces if face.draws("あ") and face.draws("語")]
        western = [face.path for face in faces if face.path not in self.japanese and face.draws("e")]
        self.western = western or self.japanese
        self._faces, self._pictures = faces, list(pictures)

    def face(self, japanese: bool, rng: random.Random) -> Path:
        """Choose a typeface. Half the time a folder is chosen first, so that one large family cannot dominate."""
        faces = self.japanese if japanese else self.western
        folder = rng.choice(sorted({face.parent for face in faces}))
        return rng.choice([face for face in faces if face.parent == folder] if rng.random() < 0.5 else faces)

    def line(self, face: Path, script: str, em: float, length: float, rng: random.Random) -> Ink:
        """Return a line. `script` is horizontal, latin, capitals, digits, signs or vertical, which lies sideways."""
        full = _render_line(face, script, rng.randrange(_LINES_PER_FACE))
        width = max(2, min(full.shape[1], int(length * EM / em)))
        start = rng.randrange(0, full.shape[1] - width + 1, EM)
        return resize(full[:, start : start + width], width * em / EM, 1.5 * em)

    def glyph(self, characters: str, rng: random.Random) -> Ink | None:
        """Render one of the characters at a large size, in any typeface that has it."""
        character = rng.choice(characters)
        faces = _faces_with(tuple(self._faces), character)
        return _render_glyph(rng.choice(faces), character) if faces else None

    def kanji(self, rng: random.Random) -> Ink:
        return _render_glyph(self.face(True, rng), rng.choice(_KANJI[:1500]))

    def clip_art(self, rng: random.Random) -> tuple[Ink, Ink]:
        """Return a random picture's ink and its mask."""
        for _ in range(5 if self._pictures else 0):
            if found := _load_clip_art(rng.choice(self._pictures)):
                return found
        photograph = self.photograph(rng)
        return photograph, np.full_like(photograph, 255)

    def photograph(self, rng: random.Random) -> Ink:
        full = _load_photograph(rng.choice(_PHOTOGRAPHS))
        height, width = (int(side * rng.uniform(0.3, 1)) for side in full.shape)
        y, x = rng.randint(0, len(full) - height), rng.randint(0, full.shape[1] - width)
        return np.ascontiguousarray(full[y : y + height, x : x + width][:, :: rng.choice([1, -1])])


@cache
def _render_line(face: Path, script: str, number: int) -> Ink:
    rng, font = random.Random(f"{face.name}/{script}/{number}"), ImageFont.truetype(face, EM)
    if script in ("vertical", "horizontal"):
        share = rng.uniform(0.2, 0.8)
        text = "".join(rng.choice(_KANJI if rng.random() < share else _KANA) for _ in range(_LINE_CHARACTERS))
    else:
        letters = {"digits": "0123456789", "signs": _SIGNS}.get(script, _LETTERS)
        words = ("".join(rng.choices(letters, k=rng.randint(1, 9))) for _ in range(_LINE_CHARACTERS // 2))
        text = " ".join(word.title() + "," if rng.random() < 0.1 else word for word in words)
        text = " ".join(text.upper()) if script == "capitals" and number % 2 else text
        text = text.upper() if script == "capitals" else text
    size = (EM * 3 // 2, EM * len(text)) if script == "vertical" else (int(font.getlength(text)) + 2, EM * 3 // 2)
    image = Image.new("L", size)
    pen = ImageDraw.Draw(image)
    if script != "vertical":
        pen.text((0, EM * 1.1), text, 255, font, anchor="ls")
        return np.asarray(image)
    for index, character in enumerate(text):
        pen.text((EM * 0.75, EM * (index + 0.88)), character, 255, font, anchor="ms")
    return np.ascontiguousarray(np.rot90(np.asarray(image)))


@cache
def _faces_with(faces: tuple[Font, ...], character: str) -> list[Path]:
    return [face.path for face in faces if face.draws(character)]


def _render_glyph(face: Path, character: str) -> Ink:
    image = Image.fromarray(blank(300, 300))
    ImageDraw.Draw(image).text((150, 150), character, 255, ImageFont.truetype(face, 110), anchor="mm")
    return trim(np.array(image))


@cache
def _load_clip_art(path: Path) -> tuple[Ink, Ink] | None:
    """Return the picture's ink and mask, or None if it is unreadable, huge or nearly empty."""
    try:
        with Image.open(path) as image:
            if image.width * image.height > _MAX_CLIP_PIXELS:
                return None
            small = image.convert("RGBA").convert("LA")
    except (OSError, Image.DecompressionBombError):
        return None
    small.thumbnail((_CLIP_PX, _CLIP_PX), Image.Resampling.BILINEAR)
    grey, mask = np.asarray(small.crop(small.getchannel("A").getbbox())).transpose(2, 0, 1)
    ink = ((255 - grey) * (mask / 255)).astype(np.uint8)
    return (ink, mask.copy()) if min(ink.shape) > 40 and ink.std() > 25 else None


@cache
def _load_photograph(name: str) -> Ink:
    image = Image.fromarray(getattr(skimage.data, name)()).convert("L")
    image.thumbnail((512, 512))
    return 255 - np.asarray(image)
