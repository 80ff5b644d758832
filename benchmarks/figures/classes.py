"""The classifier's confusion matrix on real and synthetic crops, and its accuracy at each level of confidence."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import yaml
from PIL import Image

from benchmarks.figures.finding import labelled_pages
from jdococr.figures.classes import class_of
from jdococr.figures.extract import Extractor
from jdococr.figures.settings import FiguresConfig
from jdococr.finder.books.generate import make_books
from jdococr.finder.settings import BookSettings, FinderConfig
from jdococr.pages.figures import CHART, CLASSES, DECORATIVE, ILLUSTRATION, OTHER
from jdococr.pages.images import read_image
from jdococr.runtime.bundled import FINDER, RECIPES
from jdococr.runtime.files import read_log

_REAL = {"graphic_graph": CHART, "stamp": DECORATIVE, "4_illustration": ILLUSTRATION}
_REAL |= dict.fromkeys(("5_stamp", "StampZone"), DECORATIVE)
Crops = list[tuple[str, Image.Image]]


def synthetic_crops(pages: int, seed: int, folder: Path) -> Crops:
    """Make crops by the shipped recipe with another seed. They use the clip art and fonts that training used."""
    books = yaml.safe_load((RECIPES / "figures/shipped.yaml").read_bytes())["books"] | {"pages": pages}
    made = make_books(FinderConfig(books=BookSettings(**books), seed=seed), folder)
    images = ((page, read_image(page.page)) for page in made)
    return [(str(mark.kind), image.crop(mark.bbox)) for page, image in images for mark in page.marks]


def real_crops(data: Path) -> Crops:
    """Return the labelled real crops. GraphicZone and DropCapitalZone do not name a class, so they are left out."""
    rows = read_log((folder := data / "figures/crops") / "labels.jsonl")
    crops = [(_REAL.get(row["label"], ILLUSTRATION), Image.open(folder / row["image"]).convert("RGB")) for row in rows]
    for page in [*labelled_pages(data, False), *labelled_pages(data, True)]:
        image = Image.open(page["image"]).convert("RGB")
        crops += [(_REAL[box["label"]], image.crop(box["bbox"])) for box in page["boxes"] if box["label"] in _REAL]
    return crops


def confusions(data: Path, finder: str | None, folder: Path) -> Iterator[dict[str, str]]:
    config = FiguresConfig()
    extractor = Extractor(config, Path(finder) if finder else FINDER)
    for name, crops in (("made up", synthetic_crops(1000, 1, folder)), ("real", real_crops(data))):
        predictions = [(truth, *extractor.classify(crop)) for truth, crop in crops]
        guesses = [(truth, {"guess": guess, "confidence": confidence}) for truth, guess, confidence in predictions]
        counts = Counter((truth, class_of(guess, config.min_confidence)) for truth, guess in guesses)
        for truth in (truth for truth in CLASSES if any(truth == one for one, _ in counts)):
            yield {"crops": name, "truth": truth} | {label: str(counts[truth, label]) for label in (*CLASSES, OTHER)}
        for low, high in ((0, 0.5), (0.5, 0.6), (0.6, 0.7), (0.7, 0.8), (0.8, 0.9), (0.9, 1.01)):
            right = [truth == guess for truth, guess, confidence in predictions if low <= confidence < high]
            yield {"crops": name, "truth": f"confidence from {low}", "right": f"{sum(right)}/{len(right)}"}
