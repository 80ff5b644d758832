"""Extracting a page's figures in a worker. Detection uses a small copy; the full image is decoded only to crop."""

import hashlib
import io
import math
from pathlib import Path

from PIL import Image

from jdococr.figures.detect import BuiltinDetector, Detection, HubDetector
from jdococr.figures.hashing import perceptual_hash
from jdococr.figures.networks import Classifier, as_batch, classifier_input, load_fused
from jdococr.figures.settings import FiguresConfig
from jdococr.pages.figures import CLASSES
from jdococr.pages.images import reduced, top_of, upright_size
from jdococr.pages.page import Page
from jdococr.runtime.files import Row

# Each figure has its metadata, and its crop as the bytes of an image file.
Extracted = list[tuple[Row, bytes]]
_MIN_SIDE_PX = 4


class Extractor:
    def __init__(self, config: FiguresConfig, weights: Path) -> None:
        settings, self._format = config.detector, config.image_format
        self.detect = HubDetector(settings) if settings.path else BuiltinDetector(weights, settings.threshold)
        self._classifier = load_fused(Classifier, weights)

    def __call__(self, page: Page) -> Extracted:
        found = self.detect(reduced(page, self.detect.pixels, self.detect.mode))
        return self.crop_figures(*self.decode_for_cropping(page, found), found) if found else []

    def decode_for_cropping(self, page: Page, found: list[Detection]) -> tuple[Image.Image, tuple[int, int]]:
        """Decode the page down to its lowest figure. Return that image and the size of the whole page."""
        size = upright_size(page)
        return top_of(page, math.ceil(max(one.box[3] for one in found) * size[1])), size

    def crop_figures(self, image: Image.Image, size: tuple[int, int], found: list[Detection]) -> Extracted:
        """Crop, classify and hash the figures, from the top of the page down."""
        boxes = [((box * (size * 2)).round().astype(int).tolist(), score) for box, score in found]
        extracted = []
        for box, score in sorted(boxes, key=lambda pair: (pair[0][1], pair[0][0])):
            if min(box[2] - box[0], box[3] - box[1]) < _MIN_SIDE_PX:
                continue
            crop, file = image.crop(box), io.BytesIO()
            crop.save(file, self._format, quality=95, compress_level=1)
            guess, confidence = self.classify(grey := crop.convert("L"))
            metadata = {"bbox": box, "page_size": size, "detection": round(score, 4), "guess": guess}
            metadata |= {"confidence": round(confidence, 4), "phash": f"{perceptual_hash(grey):016x}"}
            extracted.append((metadata | {"digest": hashlib.sha256(file.getvalue()).hexdigest()[:32]}, file.getvalue()))
        return extracted

    def classify(self, crop: Image.Image) -> tuple[str, float]:
        confidence, number = self._classifier(as_batch([classifier_input(crop)]))[0].softmax(0).max(0)
        return CLASSES[number], float(confidence)
