"""What books are made from: lines of type in many faces, clip art, and a few photographs."""

import random
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image, ImageDraw, ImageFont

from jdococr.finder.books.ink import Ink, blank, resized, trimmed
from jdococr.fonts.font import Font
from jdococr.fonts.jis import jis_characters
from jdococr.runtime.bundled import bundled_font

# A line is drawn once at this size, and then cut and scaled. It is one and a half times as thick.
EM = 32
_LINES_PER_FACE, _LINE_CHARACTERS = 10, 90
_KANA = "のにはをたてといしるかなもでがすらりれこうくっんまあさきつけよみアイルンストー、。"
_KANJI = jis_characters(range(0xB0, 0xCF))
_LETTERS = "eeeeeeaaaattttiiioooonnnssssrrrllduuuchmpfgbvqyx"
_SIGNS = "xyzabcnkABC0123456789+++−−==()[]∑∫√αβπθ∂∞≦"
# scikit-image carries these, all CC0 or in the public domain.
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
        """Half the time each folder is as likely as another, or one large family would crowd out the rest."""
        faces = self.japanese if japanese else self.western
        folder = rng.choice(sorted({face.parent for face in faces}))
        return rng.choice([face for face in faces if face.parent == folder] if rng.random() < 0.5 else faces)

    def line(self, face: Path, script: str, em: float, length: float, rng: random.Random) -> Ink:
        """Lying on its side if `script` is "vertical". The others are horizontal, latin, capitals, digits, signs."""
        whole = _line(face, script, rng.randrange(_LINES_PER_FACE))
        wanted = max(2, min(whole.shape[1], int(length * EM / em)))
        start = rng.randrange(0, whole.shape[1] - wanted + 1, EM)
        return resized(whole[:, start : start + wanted], wanted * em / EM, 1.5 * em)

    def glyph(self, characters: str, rng: random.Random) -> Ink | None:
        """One of them, large, from any face that has it."""
        character = rng.choice(characters)
        faces = _faces_with(tuple(self._faces), character)
        return _glyph(rng.choice(faces), character) if faces else None

    def kanji(self, rng: random.Random) -> Ink:
        return _glyph(self.face(True, rng), rng.choice(_KANJI[:1500]))

    def clip(self, rng: random.Random) -> tuple[Ink, Ink]:
        """A picture's darkness, and its outline filled."""
        for _ in range(5 if self._pictures else 0):
            if found := _clip(rng.choice(self._pictures)):
                return found
        photograph = self.photograph(rng)
        return photograph, np.full_like(photograph, 255)

    def photograph(self, rng: random.Random) -> Ink:
        whole = _photograph(rng.choice(_PHOTOGRAPHS))
        height, width = (int(side * rng.uniform(0.3, 1)) for side in whole.shape)
        y, x = rng.randint(0, len(whole) - height), rng.randint(0, whole.shape[1] - width)
        return np.ascontiguousarray(whole[y : y + height, x : x + width][:, :: rng.choice([1, -1])])


@cache
def _line(face: Path, script: str, number: int) -> Ink:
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


def _glyph(face: Path, character: str) -> Ink:
    image = Image.fromarray(blank(300, 300))
    ImageDraw.Draw(image).text((150, 150), character, 255, ImageFont.truetype(face, 110), anchor="mm")
    return trimmed(np.array(image))


@cache
def _clip(path: Path) -> tuple[Ink, Ink] | None:
    """None for one that is huge, or nearly empty."""
    try:
        with Image.open(path) as image:
            if image.width * image.height > _MAX_CLIP_PIXELS:
                return None
            small = image.convert("RGBA").convert("LA")
    except (OSError, Image.DecompressionBombError):
        return None
    small.thumbnail((_CLIP_PX, _CLIP_PX), Image.Resampling.BILINEAR)
    grey, shape = np.asarray(small.crop(small.getchannel("A").getbbox())).transpose(2, 0, 1)
    ink = ((255 - grey) * (shape / 255)).astype(np.uint8)
    return (ink, shape.copy()) if min(ink.shape) > 40 and ink.std() > 25 else None


@cache
def _photograph(name: str) -> Ink:
    image = Image.fromarray(getattr(skimage.data, name)()).convert("L")
    image.thumbnail((512, 512))
    return 255 - np.asarray(image)
