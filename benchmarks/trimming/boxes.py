"""Checking whether trimming removes any pixel of a character's box, on generated pages of every preset and noise."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.shapes import published_encoder
from benchmarks.trimming.generated import generate
from jdococr.models.trimmer import Trimmer
from jdococr.pages.trimming.cuts import Cuts
from jdococr.runtime.files import read_log

_SHARES = {"synthjdoc": 0.4, "real": 0.45, "jssoda": 0.15}
_NOISES = ("none", "scan", "Augraphy", "copy")
_COUNTS = ("Pages", "Boxes", "Pages with a box cut", "Boxes cut", "Boxes that lost ink")


def cut_boxes(data: Path | None, count: int | None, folder: Path) -> Iterator[dict[str, str]]:
    """Count cut boxes at Qwen3-VL's resolution. A box is the character's whole em box, most of which may be blank."""
    trimmer, counts = published_encoder("qwen3vl").trimmer, defaultdict[tuple[str, str], Counter](Counter)
    for preset, share in _SHARES.items():
        pages = generate(data, preset, round(share * (count or 2000)), folder)
        for row, geometry in zip(read_log(pages / "metadata.jsonl"), read_log(pages / "boxes.jsonl"), strict=True):
            boxes = np.reshape([box for line in geometry["lines"] for box in line["character_boxes"]], (-1, 4))
            cut, lost = losses(trimmer, Image.open(pages / row["file_name"]), boxes)
            if cut:
                print(f"{preset} {row['id']}: {cut} boxes are cut, and {lost} lost ink", flush=True)
            page_counts = dict(zip(_COUNTS, (1, len(boxes), bool(cut), cut, lost), strict=True))
            counts[preset, _NOISES[row["noise_type"]]].update(page_counts)
    for (preset, noise), found in [*sorted(counts.items()), (("all", "all"), sum(counts.values(), Counter()))]:
        yield {"Preset": preset, "Noise": noise} | {name: f"{found[name]:,}" for name in _COUNTS}


def losses(trimmer: Trimmer, image: Image.Image, boxes: np.ndarray) -> tuple[int, int]:
    """Count the boxes that lose any pixel, and those that lose a pixel closer in tone to the ink than to the paper."""
    cuts = Cuts.find(page := trimmer.scaled(image))
    indices = np.arange(page.width * page.height, dtype=np.int32).reshape(page.size[::-1])
    removed = np.ones(indices.shape, bool)
    removed.flat[cuts.apply(indices, trimmer.size_for(cuts, image.size) or page.size)] = False
    grey, cut, lost = np.asarray(page.convert("L"), float), 0, 0
    for left, top, right, bottom in np.rint(boxes * np.tile(np.divide(page.size, image.size), 2)).astype(int).tolist():
        if (missing := removed[top:bottom, left:right]).any():
            # The background is estimated over a wider square, since a bold character may fill most of its own.
            margin = max(right - left, bottom - top)
            around = grey[max(0, top - margin) : bottom + margin, max(0, left - margin) : right + margin]
            contrast = np.abs(grey[top:bottom, left:right] - np.median(around))
            cut, lost = cut + 1, lost + bool(contrast[missing].max() > contrast.max() / 2)
    return cut, lost
