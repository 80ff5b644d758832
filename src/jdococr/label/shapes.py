"""Whether glyphs look like the characters that the text layer says they are.

Each is reduced to the directions of its strokes on a grid, which Mincho and Gothic share, and set against a font of
our own. A claim is doubted where some other character fits far better.
"""

import unicodedata
from collections.abc import Sequence
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from jdococr.fonts.jis import jis_characters
from jdococr.label.reasons import Declined
from jdococr.label.visibility import Layers
from jdococr.layout.glyphs import UPRIGHT, Glyph
from jdococr.runtime.bundled import bundled_font

_SIDE, _CELLS = 32, 8
_WEIGHTS = np.exp(-(((np.arange(_SIDE) - (np.arange(_CELLS)[:, None] + 0.5) * _SIDE / _CELLS + 0.5) / 2.4) ** 2) / 2)
# Smaller glyphs are blots.
_LEAST_PX = 12
# How much better another character may fit: than any one kana, kanji or digit, and than the usual glyph of a page.
_WORST, _USUAL = 0.26, 0.15
# A claim that fits so well needs no rivals.
_SURE = 0.8


def require_true_shapes(glyphs: Sequence[Glyph], layers: Layers) -> None:
    chosen = [g for g in glyphs if g.turn == UPRIGHT and g.size * layers.scale >= _LEAST_PX and _is_known(g.text)]
    if not chosen:
        return
    areas = layers.areas([glyph.box for glyph in chosen], -0.5 / layers.scale)
    found = _features([layers.text[y0:y1, x0:x1] for x0, y0, x1, y1 in areas])
    fits = (found * np.stack([_expected(glyph.text) for glyph in chosen])).sum(axis=1)
    doubts, unsure = np.zeros(len(fits)), fits < _SURE
    doubts[unsure] = (found[unsure] @ _common().T).max(axis=1) - fits[unsure]
    telling = doubts * [_has_one_shape(glyph.text) for glyph in chosen]
    kinds = list(dict(zip((glyph.text for glyph in chosen), doubts, strict=True)).values())
    if telling.max() > _WORST or (len(kinds) >= 10 and np.median(kinds) > _USUAL):
        worst = telling if telling.max() > _WORST else doubts
        raise Declined("wrong_shapes", f"such as {chosen[int(worst.argmax())].text}")


@cache
def _is_known(text: str) -> bool:
    return not np.array_equal(_drawn(text), _drawn("\U0010ffff"))


@cache
def _has_one_shape(text: str) -> bool:
    """Latin letters differ too much from font to font, a lone stroke has too little shape, and some signs turn."""
    is_japanese = unicodedata.name(text[0], "").startswith(("CJK UNIFIED", "HIRAGANA LETTER", "KATAKANA LETTER"))
    return (is_japanese or text.isdecimal()) and text not in "一1１"


@cache
def _expected(text: str) -> np.ndarray:
    return np.asarray(_features([_drawn(text)])[0])


@cache
def _common() -> np.ndarray:
    """Kana, letters, digits and the first level of JIS X 0208."""
    return _features([_drawn(text) for text in jis_characters((0xA3, 0xA4, 0xA5, *range(0xB0, 0xD0)))])


@cache
def _font() -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(bundled_font(), _SIDE, layout_engine=ImageFont.Layout.BASIC)


def _drawn(text: str) -> np.ndarray:
    image = Image.new("L", (_SIDE + 8,) * 2)
    ImageDraw.Draw(image).text((4, 4), text, 255, _font())
    return np.asarray(image)


def _features(inks: Sequence[np.ndarray]) -> np.ndarray:
    squares = np.pad(np.stack([_centred(ink) for ink in inks]), ((0, 0), (1, 1), (1, 1)))
    down, across = squares[:, 2:, 1:-1] - squares[:, :-2, 1:-1], squares[:, 1:-1, 2:] - squares[:, 1:-1, :-2]
    small, weights = np.minimum(abs(down), abs(across)), _WEIGHTS.astype(np.float32)
    slanted = 1.41 * small * (down * across > 0)
    planes = np.stack([abs(down) - small, abs(across) - small, slanted, 1.41 * small - slanted], 1)
    features = np.sqrt((weights @ planes @ weights.T).clip(0))
    # Mincho's level strokes are thin, so each direction is scaled by itself.
    features = features / np.sqrt(features.mean(axis=(2, 3), keepdims=True) + 1e-6)
    features = (features - features.mean(axis=(2, 3), keepdims=True)).reshape(len(inks), -1)
    return np.asarray(features / (np.linalg.norm(features, axis=1, keepdims=True) + 1e-6))


def _centred(ink: np.ndarray) -> np.ndarray:
    """Its ink stretched to fill the square."""
    dark = ink > ink.max(initial=0) // 3
    rows, columns = dark.any(axis=1).nonzero()[0], dark.any(axis=0).nonzero()[0]
    if not len(rows):
        return np.zeros((_SIDE, _SIDE), np.float32)
    own = ink[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    return np.asarray(_stretching(len(own)) @ own @ _stretching(own.shape[1]).T)


@cache
def _stretching(pixels: int) -> np.ndarray:
    """The matrix that scales so many to the square's side, within a bare border."""
    scaled = Image.fromarray(np.eye(pixels, dtype=np.float32)).resize((pixels, _SIDE - 2), Image.Resampling.BILINEAR)
    return np.pad(np.asarray(scaled), ((1, 1), (0, 0)))
