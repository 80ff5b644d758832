"""What a worker does with a page: it searches a small copy, and decodes the whole only to crop."""

import hashlib
import io
import math
from pathlib import Path

from PIL import Image

from jdococr.figures.detect import Found, HubDetector, OwnDetector
from jdococr.figures.hashing import perceptual_hash
from jdococr.figures.networks import Classifier, as_batch, for_running, load_network, squared
from jdococr.figures.settings import FiguresConfig
from jdococr.pages.figures import CLASSES
from jdococr.pages.images import reduced, top_of, upright_size
from jdococr.pages.page import Page
from jdococr.runtime.files import Row

# Each figure's facts, and its crop as a file.
Extracted = list[tuple[Row, bytes]]
_SMALLEST_PX = 4


class Extractor:
    def __init__(self, config: FiguresConfig, weights: Path) -> None:
        settings, self._format = config.detector, config.image_format
        self.detect = HubDetector(settings) if settings.path else OwnDetector(weights, settings.threshold)
        self._classifier = for_running(load_network(Classifier, weights))

    def __call__(self, page: Page) -> Extracted:
        found = self.detect(reduced(page, self.detect.pixels, self.detect.mode))
        return self.cut(*self.to_crop(page, found), found) if found else []

    def to_crop(self, page: Page, found: list[Found]) -> tuple[Image.Image, tuple[int, int]]:
        """As much of the page as holds its figures, and its whole size."""
        size = upright_size(page)
        return top_of(page, math.ceil(max(one.box[3] for one in found) * size[1])), size

    def cut(self, image: Image.Image, size: tuple[int, int], found: list[Found]) -> Extracted:
        """From the top of the page down."""
        boxes = sorted((((box * (size * 2)).round().astype(int).tolist(), score) for box, score in found), key=_top)
        boxes = [(box, score) for box, score in boxes if min(box[2] - box[0], box[3] - box[1]) >= _SMALLEST_PX]
        extracted = []
        for box, score in boxes:
            crop, file = image.crop(box), io.BytesIO()
            crop.save(file, self._format, quality=95, compress_level=1)
            guess, confidence = self.classify(grey := crop.convert("L"))
            metadata = {"bbox": box, "page_size": size, "detection": round(score, 4), "guess": guess}
            metadata |= {"confidence": round(confidence, 4), "phash": f"{perceptual_hash(grey):016x}"}
            extracted.append((metadata | {"digest": hashlib.sha256(file.getvalue()).hexdigest()[:32]}, file.getvalue()))
        return extracted

    def classify(self, crop: Image.Image) -> tuple[str, float]:
        confidence, number = self._classifier(as_batch([squared(crop)]))[0].softmax(0).max(0)
        return CLASSES[number], float(confidence)


def _top(found: tuple[list[int], float]) -> list[int]:
    return found[0][1::-1]
