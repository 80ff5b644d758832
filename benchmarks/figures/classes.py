"""The classifier's confusions on real crops and on made-up ones, and what each threshold would keep."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import yaml
from PIL import Image

from benchmarks.figures.finding import labelled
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


def made_up_crops(pages: int, seed: int, folder: Path) -> Crops:
    """By the shipped recipe with another seed, and so from the clip art and fonts that the weights were trained on."""
    books = yaml.safe_load((RECIPES / "figures/shipped.yaml").read_bytes())["books"] | {"pages": pages}
    made = make_books(FinderConfig(books=BookSettings(**books), seed=seed), folder)
    images = ((page, read_image(page.page)) for page in made)
    return [(str(mark.kind), image.crop(mark.bbox)) for page, image in images for mark in page.marks]


def real_crops(data: Path) -> Crops:
    """GraphicZone and DropCapitalZone do not say which class they are, and are left out."""
    rows = read_log((folder := data / "figures/crops") / "labels.jsonl")
    crops = [(_REAL.get(row["label"], ILLUSTRATION), Image.open(folder / row["image"]).convert("RGB")) for row in rows]
    for page in [*labelled(data, False), *labelled(data, True)]:
        image = Image.open(page["image"]).convert("RGB")
        crops += [(_REAL[box["label"]], image.crop(box["bbox"])) for box in page["boxes"] if box["label"] in _REAL]
    return crops


def confusions(data: Path, finder: str | None, folder: Path) -> Iterator[dict[str, str]]:
    config = FiguresConfig()
    extractor = Extractor(config, Path(finder) if finder else FINDER)
    for name, crops in (("made up", made_up_crops(1000, 1, folder)), ("real", real_crops(data))):
        answers = [(truth, *extractor.classify(crop)) for truth, crop in crops]
        counts = Counter(
            (truth, class_of({"guess": guess, "confidence": sure}, config.min_confidence))
            for truth, guess, sure in answers
        )
        for truth in (truth for truth in CLASSES if any(truth == one for one, _ in counts)):
            yield {"crops": name, "truth": truth} | {said: str(counts[truth, said]) for said in (*CLASSES, OTHER)}
        for low, high in ((0, 0.5), (0.5, 0.6), (0.6, 0.7), (0.7, 0.8), (0.8, 0.9), (0.9, 1.01)):
            right = [truth == guess for truth, guess, sure in answers if low <= sure < high]
            yield {"crops": name, "truth": f"confidence from {low}", "right": f"{sum(right)}/{len(right)}"}
