"""Whether trimming takes any pixel out of a character's box, on generated pages of every preset and noise."""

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
    """At Qwen3-VL's resolution. A box is the character's whole em square, most of which may be blank."""
    trimmer, counts = published_encoder("qwen3vl").trimmer, defaultdict[tuple[str, str], Counter](Counter)
    for preset, share in _SHARES.items():
        pages = generate(data, preset, round(share * (count or 2000)), folder)
        for row, geometry in zip(read_log(pages / "metadata.jsonl"), read_log(pages / "boxes.jsonl"), strict=True):
            boxes = np.reshape([box for line in geometry["lines"] for box in line["character_boxes"]], (-1, 4))
            cut, lost = losses(trimmer, Image.open(pages / row["file_name"]), boxes)
            if cut:
                print(f"{preset} {row['id']}: {cut} boxes are cut, and {lost} lost ink", flush=True)
            counts[preset, _NOISES[row["noise_type"]]].update(
                dict(zip(_COUNTS, (1, len(boxes), bool(cut), cut, lost), strict=True))
            )
    for (preset, noise), found in [*sorted(counts.items()), (("all", "all"), sum(counts.values(), Counter()))]:
        yield {"Preset": preset, "Noise": noise} | {name: f"{found[name]:,}" for name in _COUNTS}


def losses(trimmer: Trimmer, image: Image.Image, boxes: np.ndarray) -> tuple[int, int]:
    """How many boxes lose any pixel, and how many lose one that is nearer to their ink than to their paper."""
    cuts = Cuts.find(page := trimmer.scaled(image))
    places = np.arange(page.width * page.height, dtype=np.int32).reshape(page.size[::-1])
    gone = np.ones(places.shape, bool)
    gone.flat[cuts.applied(places, trimmer.size_for(cuts, image.size) or page.size)] = False
    grey, cut, lost = np.asarray(page.convert("L"), float), 0, 0
    for left, top, right, bottom in np.rint(boxes * np.tile(np.divide(page.size, image.size), 2)).astype(int).tolist():
        if (missing := gone[top:bottom, left:right]).any():
            # The paper is judged over a wider square, since a bold character may fill most of its own.
            reach = max(right - left, bottom - top)
            around = grey[max(0, top - reach) : bottom + reach, max(0, left - reach) : right + reach]
            contrast = np.abs(grey[top:bottom, left:right] - np.median(around))
            cut, lost = cut + 1, lost + bool(contrast[missing].max() > contrast.max() / 2)
    return cut, lost
