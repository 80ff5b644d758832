"""Checking that glyphs look like the characters that the text layer claims.

Each glyph is reduced to a grid of stroke directions, which Mincho and Gothic share, and compared with our bundled
font. A claim is in doubt if some other character is far more similar.
"""

import unicodedata
from collections.abc import Sequence
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from jdococr.fonts.jis import jis_characters
from jdococr.label.reasons import Declined
from jdococr.label.visibility import Layers
from jdococr.layout.characters import RARE_SIGNS
from jdococr.layout.glyphs import UPRIGHT, Glyph
from jdococr.runtime.bundled import bundled_font

_SIDE, _CELLS = 32, 8
_WEIGHTS = np.exp(-(((np.arange(_SIDE) - (np.arange(_CELLS)[:, None] + 0.5) * _SIDE / _CELLS + 0.5) / 2.4) ** 2) / 2)
# Smaller glyphs have no recognisable shape.
_MIN_PX = 12
# A doubt is how much better another character fits. The limits are for one kana, kanji or digit, and for the median.
_MAX_DOUBT, _MAX_MEDIAN_DOUBT = 0.26, 0.15
# A glyph that is this similar to its claim is not compared with other characters.
_SURE_SIMILARITY = 0.8


def require_matching_shapes(glyphs: Sequence[Glyph], layers: Layers) -> None:
    scale = layers.canvas.scale
    chosen = [g for g in glyphs if g.rotation == UPRIGHT and g.size * scale >= _MIN_PX and _is_in_font(g.text)]
    if not chosen:
        return
    areas = layers.canvas.areas([glyph.box for glyph in chosen], -0.5 / scale)
    features = _features([layers.text[area] for area in areas])
    similarity = (features * np.stack([_expected_features(glyph.text) for glyph in chosen])).sum(axis=1)
    doubts, unsure = np.zeros(len(similarity)), similarity < _SURE_SIMILARITY
    doubts[unsure] = (features[unsure] @ _common_features().T).max(axis=1) - similarity[unsure]
    strict = doubts * [_has_stable_shape(glyph.text) for glyph in chosen]
    per_character = list(dict(zip((glyph.text for glyph in chosen), doubts, strict=True)).values())
    if strict.max() > _MAX_DOUBT or (len(per_character) >= 10 and np.median(per_character) > _MAX_MEDIAN_DOUBT):
        worst = strict if strict.max() > _MAX_DOUBT else doubts
        raise Declined("wrong_shapes", f"such as {chosen[int(worst.argmax())].text}")


@cache
def _is_in_font(text: str) -> bool:
    return not np.array_equal(_render(text), _render("\U0010ffff"))


@cache
def _has_stable_shape(text: str) -> bool:
    """Exclude Latin letters, which vary by font, single strokes, which have little shape, and signs, which may turn."""
    is_japanese = unicodedata.name(text[0], "").startswith(("CJK UNIFIED", "HIRAGANA LETTER", "KATAKANA LETTER"))
    return (is_japanese or text.isdecimal() or bool(RARE_SIGNS.match(text))) and text not in "一1１"


@cache
def _expected_features(text: str) -> np.ndarray:
    return np.asarray(_features([_render(text)])[0])


@cache
def _common_features() -> np.ndarray:
    """Return the features of kana, Latin letters, digits and the level 1 kanji of JIS X 0208."""
    return _features([_render(text) for text in jis_characters((0xA3, 0xA4, 0xA5, *range(0xB0, 0xD0)))])


@cache
def _font() -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(bundled_font(), _SIDE, layout_engine=ImageFont.Layout.BASIC)


def _render(text: str) -> np.ndarray:
    image = Image.new("L", (_SIDE + 8,) * 2)
    ImageDraw.Draw(image).text((4, 4), text, 255, _font())
    return np.asarray(image)


def _features(inks: Sequence[np.ndarray]) -> np.ndarray:
    squares = np.pad(np.stack([_fit_to_square(ink) for ink in inks]), ((0, 0), (1, 1), (1, 1)))
    down, across = squares[:, 2:, 1:-1] - squares[:, :-2, 1:-1], squares[:, 1:-1, 2:] - squares[:, 1:-1, :-2]
    small, weights = np.minimum(abs(down), abs(across)), _WEIGHTS.astype(np.float32)
    slanted = 1.41 * small * (down * across > 0)
    planes = np.stack([abs(down) - small, abs(across) - small, slanted, 1.41 * small - slanted], 1)
    features = np.sqrt((weights @ planes @ weights.T).clip(0))
    # Mincho's horizontal strokes are thin, so each direction is normalised separately.
    features = features / np.sqrt(features.mean(axis=(2, 3), keepdims=True) + 1e-6)
    features = (features - features.mean(axis=(2, 3), keepdims=True)).reshape(len(inks), -1)
    return np.asarray(features / (np.linalg.norm(features, axis=1, keepdims=True) + 1e-6))


def _fit_to_square(ink: np.ndarray) -> np.ndarray:
    """Crop a glyph to its ink, and stretch that to fill the square."""
    dark = ink > ink.max(initial=0) // 3
    rows, columns = dark.any(axis=1).nonzero()[0], dark.any(axis=0).nonzero()[0]
    if not len(rows):
        return np.zeros((_SIDE, _SIDE), np.float32)
    crop = ink[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    return np.asarray(_resize_matrix(len(crop)) @ crop @ _resize_matrix(crop.shape[1]).T)


@cache
def _resize_matrix(pixels: int) -> np.ndarray:
    """Return the matrix that resizes this many pixels to the square's side, with a blank border of one pixel."""
    scaled = Image.fromarray(np.eye(pixels, dtype=np.float32)).resize((pixels, _SIDE - 2), Image.Resampling.BILINEAR)
    return np.pad(np.asarray(scaled), ((1, 1), (0, 0)))
