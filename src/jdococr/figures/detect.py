"""Finding the figures on a page, with the built-in detector or with one from the hub."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

from jdococr.errors import UserError, and_more, first_line
from jdococr.figures.networks import CELL_PX, PAGE_PIXELS, Detector, as_batch, cell_centres, input_size, load_fused
from jdococr.figures.settings import DetectorSettings
from jdococr.models.machine import Machine
from jdococr.pages.figures import NO_FIGURE, meaning_of

# A cell votes only if its probability of being inside a figure is above this.
_MIN_CELL_PROBABILITY = 0.3
# A box is dropped if it overlaps an earlier one by this share of the smaller one's area.
_MAX_OVERLAP = 0.6


class Detection(NamedTuple):
    # The box is x0, y0, x1, y1, as fractions of the page's width and height.
    box: np.ndarray
    score: float


class BuiltinDetector:
    mode, pixels = "L", PAGE_PIXELS

    def __init__(self, weights: Path, threshold: float) -> None:
        self._network, self._threshold = load_fused(Detector, weights), threshold

    def __call__(self, page: Image.Image) -> list[Detection]:
        size = input_size(*page.size)
        inside, quality, boxes = self._network(as_batch([page.convert("L").resize(size, Image.Resampling.BILINEAR)]))
        centres = cell_centres(*inside.shape[1:]).reshape(-1, 2).numpy()
        cells = inside.sigmoid().flatten().numpy(), quality.sigmoid().flatten().numpy(), boxes.reshape(-1, 4).numpy()
        found = _vote(*cells, centres)
        return [Detection((box / (size * 2)).clip(0, 1), score) for box, score in found if score >= self._threshold]


def _vote(inside: np.ndarray, quality: np.ndarray, boxes: np.ndarray, centres: np.ndarray) -> list[Detection]:
    """Merge the cells' boxes, in pixels. The box with the most votes is taken first, and its cells leave the vote."""
    likely = np.flatnonzero(inside > _MIN_CELL_PROBABILITY)
    proposals, weights = boxes[likely], (inside * quality**2)[likely]
    agree = box_iou(proposals, proposals) > 0.6
    left, kept = np.ones(len(likely), bool), list[Detection]()
    while left.any():
        support = agree[:, left] @ weights[left] * quality[likely] * left
        voters = (agree[best := int(support.argmax())] & left) | (np.arange(len(left)) == best)
        box = np.average(proposals[voters], 0, weights[voters] + 1e-9)
        covered = (abs(centres - (box[:2] + box[2:]) / 2) <= np.maximum(box[2:] - box[:2], CELL_PX) / 2).all(1)
        left &= ~(voters | covered[likely])
        area = _area(box)
        is_new = all(_intersection(box, other) < _MAX_OVERLAP * min(area, _area(other)) for other, _ in kept)
        if covered.any() and area and is_new:
            kept.append(Detection(box, float(inside[covered].mean() * np.average(quality[likely][voters]) ** 0.5)))
    return kept


def _intersection(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    sides = np.minimum(first[..., 2:], second[..., 2:]) - np.maximum(first[..., :2], second[..., :2])
    return sides[..., 0].clip(0) * sides[..., 1].clip(0)


def _area(boxes: np.ndarray) -> np.ndarray:
    return _intersection(boxes, boxes)


def box_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the intersection over union of every pair, with a row for each box in `first`."""
    shared = _intersection(first[:, None], second)
    return shared / (_area(first)[:, None] + _area(second) - shared + 1e-9)


class HubDetector:
    mode, pixels = "RGB", 1_500_000

    def __init__(self, settings: DetectorSettings) -> None:
        from transformers import AutoImageProcessor, AutoModelForObjectDetection

        self._threshold, self._device, path = settings.threshold, Machine.here().device, str(settings.path)
        try:
            self._processor = AutoImageProcessor.from_pretrained(path)
            model = AutoModelForObjectDetection.from_pretrained(path, use_safetensors=True, dtype=torch.float32)
            self._model = model.to(self._device)
        except (OSError, ValueError, ImportError) as error:
            raise UserError(f"{path} does not load as a detector ({first_line(error)}); check detector.path") from None
        names = self._model.config.id2label
        asked = {label.casefold() for label in settings.labels}
        wanted = asked or {name.casefold() for name in names.values() if meaning_of(name) != NO_FIGURE}
        self._labels = {number for number, name in names.items() if name.casefold() in wanted}
        if not self._labels or asked - {name.casefold() for name in names.values()}:
            listed = and_more(list(names.values()), 20)
            raise UserError(f"{path} has the labels {listed}; say which are figures with detector.labels=")

    @torch.inference_mode()
    def __call__(self, page: Image.Image) -> list[Detection]:
        outputs = self._model(**self._processor(page, return_tensors="pt").to(self._device))
        (found,) = self._processor.post_process_object_detection(outputs, self._threshold, [page.size[::-1]])
        parts = (found[key].tolist() for key in ("boxes", "scores", "labels"))
        return [
            Detection((np.array(box) / (page.size * 2)).clip(0, 1), score)
            for box, score, label in zip(*parts, strict=True)
            if label in self._labels
        ]
