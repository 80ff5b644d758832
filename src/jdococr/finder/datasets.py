"""The training batches and the loss of each network. The seed and the step decide a batch."""

import math
import random
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageFilter
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import generalized_box_iou_loss

from jdococr.figures.networks import CELL_PX, as_batch, cell_centres, classifier_input
from jdococr.finder.labels import LabelledPage
from jdococr.pages.figures import ARTIFACT, CLASSES
from jdococr.pages.images import reduced, upright_size
from jdococr.runtime.progress import progress

# This is a little smaller than the detector's input in use, which makes training faster.
_VIEW_PX = 480, 672
# Each class is sampled with this weight. Illustrations are the most common in books, and the most varied.
_CLASS_WEIGHTS = 4.5, 1, 1.6, 2.2, 1.2
# The classifier's training crops are limited in size and number, so that they fit in memory.
_CROP_SIDE_PX, _CROPS_PER_CLASS = 192, 20_000
_Size = tuple[int, int]


class BatchDataset(torch.utils.data.Dataset[tuple[Tensor, ...]]):
    def __init__(self, batch_size: int, seed: int) -> None:
        self._batch_size, self._seed = batch_size, seed

    def __getitem__(self, step: int) -> tuple[Tensor, ...]:
        images, *targets = self.batch(random.Random(f"{self._seed}/{step}"))
        return (_jitter_lighting(as_batch(images), torch.Generator().manual_seed(self._seed + step)), *targets)

    def batch(self, rng: random.Random) -> tuple[Any, ...]:
        raise NotImplementedError

    def loss(self, network: nn.Module, *batch: Tensor) -> Tensor:
        raise NotImplementedError


class DetectorDataset(BatchDataset):
    def __init__(self, pages: Sequence[LabelledPage], batch_size: int, seed: int) -> None:
        super().__init__(batch_size, seed)
        self._pages = [(page, upright_size(page.page)) for page in pages]
        self._by_shape = {wide: [pair for pair in self._pages if _is_wide(pair[1]) == wide] for wide in (False, True)}

    def batch(self, rng: random.Random) -> tuple[Any, ...]:
        wide = _is_wide(rng.choice(self._pages)[1])
        size = (_VIEW_PX[wide], _VIEW_PX[not wide])
        views = [_random_view(*entry, size, rng) for entry in rng.choices(self._by_shape[wide], k=self._batch_size)]
        targets = [_cell_targets(boxes, size) for _, boxes in views]
        return [image for image, _ in views], *map(torch.stack, zip(*targets, strict=True))

    def loss(self, network: nn.Module, *batch: Tensor) -> Tensor:
        pages, boxes, cells = batch
        objectness, quality, predicted = network(pages)
        positive = cells > 0
        # A small figure has few cells, so each of them gets a larger weight.
        weights = torch.where(positive, (60 / cells.clamp(min=1)).sqrt().clamp(0.6, 5), 1)
        objectness_loss = functional.binary_cross_entropy_with_logits(objectness, positive.float(), weights)
        box_losses = generalized_box_iou_loss(predicted[positive], boxes[positive])
        overlaps = (1 - box_losses.detach()).clamp(0)
        quality_losses = functional.binary_cross_entropy_with_logits(quality[positive], overlaps, reduction="none")
        cell_weights = cells[positive] ** -0.75
        box_loss = ((1.5 * box_losses + 0.5 * quality_losses) * cell_weights).sum() / cell_weights.sum().clamp(min=1)
        return 8 * objectness_loss + box_loss


class ClassifierDataset(BatchDataset):
    def __init__(self, pages: Sequence[LabelledPage], batch_size: int, seed: int) -> None:
        super().__init__(batch_size, seed)
        self._crops: dict[str | None, list[Image.Image]] = {name: [] for name in CLASSES}
        with progress("cropping", len(pages), delay_s=2) as bar:
            for page in pages:
                self._add_crops(page)
                bar.update()

    def _add_crops(self, page: LabelledPage) -> None:
        if marks := [mark for mark in page.marks if mark.kind and len(self._crops[mark.kind]) < _CROPS_PER_CLASS]:
            image = reduced(page.page, 1_000_000)
            scale = image.width / upright_size(page.page)[0]
            for mark in marks:
                box = np.array(mark.bbox) * scale
                margin = (box[2:] - box[:2]) * 0.08
                x0, y0, x1, y1 = np.r_[box[:2] - margin, box[2:] + margin].clip(0, image.size * 2).astype(int).tolist()
                if x1 > x0 and y1 > y0:
                    crop = image.crop((x0, y0, x1, y1))
                    factor = max(1, round(math.prod(crop.size) ** 0.5 / _CROP_SIDE_PX))
                    self._crops[mark.kind].append(crop.reduce(factor))

    def batch(self, rng: random.Random) -> tuple[Any, ...]:
        classes = rng.choices(range(len(CLASSES)), _CLASS_WEIGHTS, k=self._batch_size)
        crops = []
        for crop in (rng.choice(self._crops[CLASSES[number]]) for number in classes):
            x0, y0, x1, y1 = (side * rng.uniform(0, rng.choice([0.09, 0.09, 0.22])) for side in crop.size * 2)
            crop = crop.crop((int(x0), int(y0), crop.width - int(x1), crop.height - int(y1)))
            if rng.random() < 0.12:  # A wide figure is often printed on its side.
                crop = crop.transpose(rng.choice([Image.Transpose.ROTATE_90, Image.Transpose.ROTATE_270]))
            crop = crop.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if rng.random() < 0.3 else crop
            crops.append(classifier_input(crop))
        return crops, torch.tensor(classes)

    def loss(self, network: nn.Module, *batch: Tensor) -> Tensor:
        """Return the cross-entropy. There is no label smoothing, because Music must reach a confidence of 0.99."""
        return functional.cross_entropy(network(batch[0]).float(), batch[1])


def _is_wide(size: _Size) -> bool:
    return size[0] > size[1]


def _random_view(page: LabelledPage, page_size: _Size, size: _Size, rng: random.Random) -> tuple[Image.Image, Tensor]:
    """Return a random crop of the page, resized to `size`, and the boxes of its figures in that crop."""
    share = rng.choice([1, 0.84, rng.uniform(0.55, 1)])
    start = np.array([rng.uniform(0, 1 - share), rng.uniform(0, 1 - share)])
    image = reduced(page.page, int(math.prod(size) / share**2))
    window = np.r_[start, start + share] * (image.size * 2)
    image = image.resize(size, Image.Resampling.BILINEAR, tuple(window.clip(0, image.size * 2)))
    if rng.random() < 0.12:
        image = image.filter(ImageFilter.BoxBlur(rng.uniform(0.3, 0.9)))
    page_boxes = np.array([mark.bbox for mark in page.marks if mark.kind != ARTIFACT]).reshape(-1, 4)
    boxes = ((page_boxes / (page_size * 2) - np.tile(start, 2)) / share).clip(0, 1) * (size * 2)
    boxes = boxes[(boxes[:, 2:] - boxes[:, :2] > 4).all(1)]
    if rng.random() < 0.25:
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        boxes[:, [0, 2]] = size[0] - boxes[:, [2, 0]]
    return image, torch.tensor(boxes, dtype=torch.float32)


def _cell_targets(boxes: Tensor, size: _Size) -> tuple[Tensor, Tensor]:
    """Return each cell's target box and that box's number of cells. Where boxes overlap, the smaller one wins."""
    centres = cell_centres(size[1] // CELL_PX, size[0] // CELL_PX)
    targets, cells = torch.zeros(*centres.shape[:2], 4), torch.zeros(centres.shape[:2])
    for box in sorted(boxes, key=lambda box: -(box[2:] - box[:2]).prod()):
        half_size = ((box[2:] - box[:2]) / 2).clamp(min=CELL_PX / 2)
        inside = ((centres - (box[:2] + box[2:]) / 2).abs() <= half_size).all(-1)
        targets[inside], cells[inside] = box, inside.sum()
    return targets, cells


def _jitter_lighting(images: Tensor, rng: torch.Generator) -> Tensor:
    contrast, brightness, grain = torch.rand(3, len(images), 1, 1, 1, generator=rng)
    noise = torch.randn(images.shape[1:], generator=rng)
    return (images * (0.7 + 0.55 * contrast) + (brightness - 0.4) * 0.4 + noise * grain**3 * 0.08).clamp(-1, 1)
