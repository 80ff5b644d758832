"""A page's style, sampled from the paper's ranges, and the size of each figure in that style."""

import math
import random
from dataclasses import dataclass

from jdococr.synth.elements.page import Figure

_CAPTION_SCALE, _CAPTION_LINE_HEIGHT = 0.85, 1.5
_MIN_SPANNING_RATIO = 1.25


@dataclass(frozen=True)
class FigureStyle:
    width: int
    height: int
    spans: bool
    # On a vertical page, a caption is either horizontal under the picture, or vertical on its left.
    vertical_caption: bool


@dataclass(frozen=True)
class Style:
    vertical: bool
    columns: int
    font_px: int
    line_height: float
    padding_px: int
    gap_px: int
    # Paragraphs are separated by an indent, by space, or by both.
    indent: bool
    spacing_em: float
    title_scale: float
    title_centred: bool
    column_rule: bool
    ink: int
    # If this is true, years and acronyms in vertical text are upright, one character to a square, and not sideways.
    stacked: bool

    @classmethod
    def sample(cls, vertical: bool, columns: int, black_ink: bool, rng: random.Random) -> "Style":
        indent = rng.random() < 0.8
        return cls(
            vertical,
            columns,
            font_px=rng.randint(16, 22),
            line_height=round(rng.uniform(1.6, 2.0), 2),
            padding_px=rng.randint(30, 60),
            gap_px=rng.randint(30, 60),
            indent=indent,
            spacing_em=rng.choice([0, 0, 1] if indent else [1, 1.5]),
            title_scale=round(rng.uniform(1.3, 1.9), 2),
            title_centred=rng.random() < (0.15 if vertical else 0.6),
            column_rule=rng.random() < 0.15,
            ink=rng.choice([0, 0, 0x11, 0x22, 0x33]) * (not black_ink),
            stacked=rng.random() < 0.7,
        )

    @property
    def extent_px(self) -> int:
        """Return the page's size along its lines. Across the lines, the page is as long as its text needs."""
        return 800 + 200 * (self.columns - 1)

    @property
    def caption_px(self) -> int:
        return max(15, round(self.font_px * _CAPTION_SCALE))

    def fit(self, figure: Figure, rng: random.Random) -> FigureStyle:
        # This is the figure's size along the lines, divided by its size across them.
        ratio = min(4, max(0.25, 1 / figure.aspect if self.vertical else figure.aspect))
        spans = self.columns > 1 and ratio >= _MIN_SPANNING_RATIO and rng.random() < 0.5
        available = self.extent_px - 2 * self.padding_px
        available = available if spans else (available - self.gap_px * (self.columns - 1)) // self.columns
        along = min(available * rng.uniform(0.75, 1), ratio * rng.uniform(340, 480))
        vertical_caption = self.vertical and rng.random() < 0.35
        if self.vertical and not vertical_caption:
            # The picture shrinks to leave room for its caption in the tier, but must stay wide enough for that caption.
            line_px = self.caption_px * _CAPTION_LINE_HEIGHT
            shrunk = min(along, available - 2 * line_px - self.caption_px)
            if math.ceil((len(figure.caption) + 2) * self.caption_px / (shrunk / ratio)) <= 2:
                along = shrunk
            else:
                vertical_caption = True
        sides = round(along), round(along / ratio)
        return FigureStyle(*(sides[::-1] if self.vertical else sides), spans, vertical_caption)
