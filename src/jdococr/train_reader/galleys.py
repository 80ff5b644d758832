"""A galley is a long line of worn type in one style. The detector's pages are made up from pieces of galleys."""

import random
from dataclasses import dataclass, replace

import cv2
import numpy as np

from jdococr.finder.books.ink import Ink
from jdococr.synth.noise.letterpress import worn
from jdococr.train_reader.alphabet import CLASSES
from jdococr.train_reader.faces import EM, Faces
from jdococr.train_reader.typesetting import BAND, draw_style, set_line
from jdococr.train_reader.wording import Wording

_PARTS, _PART_PX = 4, 1000
# A galley is stored at half the size at which it was set.
GALLEY_EM, GALLEY_BAND = EM // 2, BAND // 2


@dataclass(frozen=True)
class Galley:
    ink: Ink
    vertical: bool
    old: bool
    tracking: float
    # Each row has the start and the end of a character, in pixels.
    spans: np.ndarray
    # These are the rows of the kana, from which ruby is made.
    kana: list[int]


def set_galleys(faces: Faces, prose: list[str], count: int, seed: int) -> list[Galley]:
    rng, wordings = random.Random(f"{seed} galleys"), [Wording(prose, 0.03), Wording(prose)]
    galleys = []
    for number in range(count):
        vertical = number % 5 < 3
        style = draw_style(faces, vertical, rng.random() < (0.6 if vertical else 0.2), rng)
        style = replace(style, tracking=min(style.tracking, 0.45))
        wording, strength = wordings[rng.random() < (0.2 if vertical else 0.6)], rng.uniform(0.2, 1)
        inks, spans, labels = list[Ink](), [], []
        for _ in range(_PARTS):
            ink, placed = set_line(faces, wording, style, _PART_PX, rng)
            whole = [each for each in placed if each.length / 2 <= each.centre <= _PART_PX - each.length / 2]
            ink = (255 * worn(ink, strength, rng)).astype(np.uint8) if style.old or strength > 0.8 else ink
            if not whole:
                continue
            start = max(0, round(whole[0].centre - whole[0].length / 2))
            end = round(whole[-1].centre + whole[-1].length / 2)
            shift = sum(done.shape[1] for done in inks) - start
            inks.append(np.pad(ink[:, start:end], ((0, 0), (0, max(0, round(style.tracking * EM))))))
            spans += [(shift + centre - size / 2, shift + centre + size / 2) for _, centre, size in whole]
            labels += [label for label, _, _ in whole]
        small = cv2.resize(np.hstack(inks), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        kana = [row for row, label in enumerate(labels) if "ぁ" <= CLASSES[label] <= "ヶ"]
        galleys.append(Galley(small, vertical, style.old, style.tracking, (np.array(spans) / 2).clip(0), kana))
    return galleys
