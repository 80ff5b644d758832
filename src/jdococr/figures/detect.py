"""Where a page's figures are, by our detector or by one from the hub."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

from jdococr.errors import UserError, and_more, first_line
from jdococr.figures.networks import (
    CELL_PX,
    PAGE_PIXELS,
    Detector,
    as_batch,
    cell_centres,
    for_running,
    load_network,
    page_size,
)
from jdococr.figures.settings import DetectorSettings
from jdococr.models.machine import Machine
from jdococr.pages.figures import NO_FIGURE, meaning_of

_LIKELY = 0.3
# Of a box, the share that may lie within a surer one.
_MAX_SHARED = 0.6


class Found(NamedTuple):
    # x0, y0, x1, y1, as shares of the page's width and height.
    box: np.ndarray
    score: float


class OwnDetector:
    mode, pixels = "L", PAGE_PIXELS

    def __init__(self, weights: Path, threshold: float) -> None:
        self._network, self._threshold = for_running(load_network(Detector, weights)), threshold

    def __call__(self, page: Image.Image) -> list[Found]:
        size = page_size(*page.size)
        inside, fit, boxes = self._network(as_batch([page.convert("L").resize(size, Image.Resampling.BILINEAR)]))
        centres = cell_centres(*inside.shape[1:]).reshape(-1, 2).numpy()
        cells = inside.sigmoid().flatten().numpy(), fit.sigmoid().flatten().numpy(), boxes.reshape(-1, 4).numpy()
        found = (Found((box / (size * 2)).clip(0, 1), score) for box, score in _voted(*cells, centres))
        return [one for one in found if one.score >= self._threshold]


def _voted(
    inside: np.ndarray, fit: np.ndarray, boxes: np.ndarray, centres: np.ndarray
) -> list[tuple[np.ndarray, float]]:
    """The box that most cells stand behind comes first, and takes its cells out of the vote."""
    likely = np.flatnonzero(inside > _LIKELY)
    guesses, weights = boxes[likely], (inside * fit**2)[likely]
    agree = overlaps(guesses, guesses) > 0.6
    left, kept = np.ones(len(likely), bool), list[tuple[np.ndarray, float]]()
    while left.any():
        backing = agree[:, left] @ weights[left] * fit[likely] * left
        voters = (agree[best := int(backing.argmax())] & left) | (np.arange(len(left)) == best)
        box = np.average(guesses[voters], 0, weights[voters] + 1e-9)
        own = (abs(centres - (box[:2] + box[2:]) / 2) <= np.maximum(box[2:] - box[:2], CELL_PX) / 2).all(1)
        left &= ~(voters | own[likely])
        area = _shared(box, box)
        is_new = all(_shared(box, other) < _MAX_SHARED * min(area, _shared(other, other)) for other, _ in kept)
        if own.any() and area and is_new:
            kept.append((box, float(inside[own].mean() * np.average(fit[likely][voters]) ** 0.5)))
    return kept


def _shared(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    sides = np.minimum(first[..., 2:], second[..., 2:]) - np.maximum(first[..., :2], second[..., :2])
    return sides[..., 0].clip(0) * sides[..., 1].clip(0)


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union, with a row for each of the first boxes."""
    shared = _shared(first[:, None], second)
    return shared / (_shared(first, first)[:, None] + _shared(second, second) - shared + 1e-9)


class HubDetector:
    mode, pixels = "RGB", 1_500_000

    def __init__(self, settings: DetectorSettings) -> None:
        from transformers import AutoImageProcessor, AutoModelForObjectDetection

        self._threshold, self._device, path = settings.threshold, Machine.here().device, str(settings.path)
        try:
            self._processor = AutoImageProcessor.from_pretrained(path)
            self._model = AutoModelForObjectDetection.from_pretrained(
                path, use_safetensors=True, dtype=torch.float32
            ).to(self._device)
        except (OSError, ValueError, ImportError) as error:
            raise UserError(f"{path} does not load as a detector ({first_line(error)}); check detector.path") from None
        names = self._model.config.id2label
        asked = {label.casefold() for label in settings.labels}
        self._labels = {
            number
            for number, name in names.items()
            if (name.casefold() in asked if asked else meaning_of(name) != NO_FIGURE)
        }
        if not self._labels or asked - {name.casefold() for name in names.values()}:
            listed = and_more(list(names.values()), 20)
            raise UserError(f"{path} has the labels {listed}; say which are figures with detector.labels=")

    @torch.inference_mode()
    def __call__(self, page: Image.Image) -> list[Found]:
        outputs = self._model(**self._processor(page, return_tensors="pt").to(self._device))
        (found,) = self._processor.post_process_object_detection(outputs, self._threshold, [page.size[::-1]])
        parts = (found[key].tolist() for key in ("boxes", "scores", "labels"))
        return [
            Found((np.array(box) / (page.size * 2)).clip(0, 1), score)
            for box, score, label in zip(*parts, strict=True)
            if label in self._labels
        ]
