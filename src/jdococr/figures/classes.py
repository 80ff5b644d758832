"""Deciding a figure's class from the classifier's prediction, its confidence and the caption."""

import re

from jdococr.pages.figures import MUSIC, OTHER
from jdococr.runtime.files import Row

# As in the paper, a figure is music only above this confidence, or if its caption mentions music.
_MUSIC_CONFIDENCE = 0.99
_MUSIC_WORDS = re.compile(
    r"楽譜|樂譜|譜面|音符|五線|旋律|音楽|歌曲|唱歌"
    r"|\b(musi[cqk]\w*|música\w*|melod\w+|mélodie\w*|staves|stave|clefs?|songs?|hymns?|chansons?|noten\w*|spartito)\b",
    re.IGNORECASE,
)


def class_of(figure: Row, min_confidence: float) -> str:
    guess: str = figure["guess"]
    if guess == MUSIC:
        caption = (figure.get("caption") or {}).get("text", "")
        return MUSIC if figure["confidence"] > _MUSIC_CONFIDENCE or _MUSIC_WORDS.search(caption) else OTHER
    return guess if figure["confidence"] >= min_confidence else OTHER
