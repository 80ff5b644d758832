"""The classes of figure on a page. The five classes are the paper's."""

import re
from dataclasses import dataclass

ILLUSTRATION, MUSIC, CHART, DECORATIVE, ARTIFACT = CLASSES = (
    "Image/Illustration",
    "Music",
    "Chart/Graph",
    "Ex Libris/Decorative",
    "Artifact",
)
OTHER = "Other"
# These classes show something. Only they are captioned, or used as pictures by `synth`.
PICTORIAL = (ILLUSTRATION, MUSIC, CHART, OTHER)
FIGURES = "figures.jsonl"
# Another tool's label means one of our classes if it matches these words, or a figure of unknown class, or no figure.
ANY_FIGURE, NO_FIGURE = "figure", "none"
MEANINGS = {
    "music": (MUSIC, "music|score"),
    "decorative": (DECORATIVE, "decorat|ornament|libris|stamp|seal|drop.?cap|initial"),
    "artifact": (ARTIFACT, "arti?e?fact|finger|ruler"),
    "chart": (CHART, r"chart|(?<![a-z])graphs?(?![a-z])|plot|diagram"),
    "illustration": (ILLUSTRATION, "illust|photo|drawing|(?<![a-z])maps?(?![a-z])"),
    ANY_FIGURE: (None, "figure|picture|image|graphic"),
}


@dataclass(frozen=True)
class Mark:
    """A labelled area of a page."""

    # The box is x0, y0, x1, y1.
    bbox: tuple[float, float, float, float]
    # None is a figure whose class is not known.
    kind: str | None


def meaning_of(label: str) -> str:
    if re.search("caption|title|text|note", label.casefold()):
        return NO_FIGURE
    return next((name for name, (_, words) in MEANINGS.items() if re.search(words, label.casefold())), NO_FIGURE)
